"""Draw a small fitted tree."""

from itertools import count
from textwrap import fill

from matplotlib.axes import Axes

from catbench.base.study import Drawing, Node
from catbench.base.text import counted
from catbench.report.chart import BLUE, FAINT, MUTED, Chart, Look, add_legend
from catbench.report.labels import label
from catbench.report.study_tables import percent

_LEAVES: dict[str, Look] = {
    "positive": {"marker": "o", "color": BLUE, "markersize": 9},
    "negative": {"marker": "s", "color": MUTED, "markerfacecolor": "white", "markersize": 8},
}
_BOX = {"boxstyle": "round,pad=0.3", "facecolor": "#edf5fb", "edgecolor": BLUE, "linewidth": 0.7}


def tree_chart(drawing: Drawing) -> Chart:
    leaves, depth = _size(drawing.root)

    def draw(axes: Axes) -> None:
        slots = count()

        def place(node: Node, y: int) -> float:
            """Draw a subtree with its leaves in the next free slots, and return where its root stands."""
            if node.branches is None:
                axes.plot(x := next(slots), y, **_LEAVES["positive" if node.positive else "negative"])
                return x
            yes, no = (place(branch, y + 1) for branch in node.branches)
            middle = (yes + no) / 2
            axes.plot([yes, yes, no, no], [y + 1, y, y, y + 1], color=FAINT, linewidth=1, zorder=1)
            axes.text(middle, y, fill(label(node.question, 60), 30), ha="center", va="center", size=8, bbox=_BOX)
            return middle

        place(drawing.root, 0)
        axes.set(xlim=(-0.7, leaves - 0.3), ylim=(depth + 0.4, -0.5))
        axes.set_axis_off()
        add_legend(axes, _LEAVES)

    title = f"{drawing.method}: {counted(leaves, 'leaf', 'leaves')}, depth {depth}"
    caption = f"{drawing.levels} levels, {percent(drawing.positive)} of them positive. Yes goes left and no goes right."
    return Chart(f"tree-{drawing.method}", title, caption, draw, 0.9 + 0.36 * depth)


def _size(node: Node) -> tuple[int, int]:
    if node.branches is None:
        return 1, 0
    leaves, depths = zip(*map(_size, node.branches), strict=True)
    return sum(leaves), max(depths) + 1
