"""The part of a page that ranks encodings and models across data sets."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from catbench.base.results import Result
from catbench.base.text import counted, listed, printable, short_names
from catbench.report.chart import BLUE, FAINT, INK, ORANGE, WIDTH, Chart
from catbench.report.document import Entry, Sentence, TextTable
from catbench.report.page import Chapter, Section
from catbench.report.rank_words import rank_answer, roughness
from catbench.stats.ranks import Ranking, rank_results

_LONGEST_NAME = 44  # Room for an import path.
_NAME_INCHES, _SCALE_INCHES = 0.075, 3.3  # For each character; for the ranks.
_METHOD = (
    "Rank 1 is best. An encoding is ranked by its best model and a model by its best encoding, among the pipelines "
    "that every result scored."
)


def ranking_chapter(given: list[Result]) -> Chapter | None:
    """None unless the results cover at least two data sets."""
    distinct: dict[tuple[str, str], Result] = {}
    for result in given:
        distinct.setdefault((result.dataset.sha256 or result.dataset.name, result.dataset.target), result)
    if len(results := list(distinct.values())) < 2:
        return None
    chapter = Chapter("report", f"Across {len(results)} data sets", listed(_names(results)))
    for noun, ranking in (("encoding", rank_results(results, "method")), ("model", rank_results(results, "model"))):
        if ranking:
            chapter.answer += rank_answer(ranking, noun)
            chapter.sections.append(
                Section(f"Ranks of {noun}s", [rank_diagram(ranking, noun), _table(ranking, noun, results)])
            )
    if not chapter.sections:
        chapter.answer.append(
            Sentence("These results share fewer than two pipelines, so nothing can be ranked.", "bad")
        )
        return chapter
    chapter.answer.append(Sentence(_METHOD, "faint"))
    chapter.answer += roughness(len(results))
    if repeats := len(given) - len(results):
        text = f"Each data set counts once, by its first result: the ranks leave out {counted(repeats, 'later one')}."
        chapter.answer.append(Sentence(text, "faint"))
    return chapter


def _names(results: list[Result]) -> list[str]:
    """Many data sets are called train.csv, and then their targets tell them apart."""
    files = [result.dataset.name for result in results]
    return [
        f"{r.dataset.name} ({r.dataset.target})" if files.count(r.dataset.name) > 1 else r.dataset.name for r in results
    ]


def _table(ranking: Ranking, noun: str, results: list[Result]) -> TextTable:
    rows: list[list[str | Entry]] = [
        [name, *(Entry(f"{rank:g}", "best" if rank == ranks.min() else "plain") for rank in ranks)]
        for name, ranks in zip(_names(results), ranking.ranks, strict=True)
    ]
    means: list[str | Entry] = ["mean rank", *(f"{mean:.2f}" for mean in ranking.means)]
    return TextTable(f"Each {noun}'s rank on each data set", ["data set", *ranking.names], rows, [means])


def rank_diagram(ranking: Ranking, noun: str) -> Chart:
    means, groups, count, critical = ranking.means, ranking.groups(), len(ranking.names), ranking.critical_difference
    names = short_names(ranking.names, _LONGEST_NAME)
    first_row = 0.9 + 0.4 * len(groups)
    end = max(count, 1 + critical)

    def draw(axes: Axes) -> None:
        for place, mean in enumerate(means):
            axes.plot([mean, mean, 0], [0, first_row + place, first_row + place], color=FAINT, linewidth=1)
        axes.plot(means, [0] * count, "o", color=INK, markersize=4, clip_on=False, zorder=4)
        for place, (first, last) in enumerate(groups):
            axes.plot(means[[first, last]], [0.5 + 0.4 * place] * 2, "-o", color=BLUE, linewidth=3.5, markersize=3)
        ruler = first_row + count + 0.5
        axes.plot([1, 1 + critical], [ruler, ruler], "-|", color=ORANGE, markersize=7)
        axes.text(1.02, ruler - 0.25, f" critical difference {critical:.2f}", size=8)
        rows = [f"{printable(names[name])}  {mean:.2f}" for name, mean in zip(ranking.names, means, strict=True)]
        axes.set_yticks([first_row + place for place in range(count)], rows)
        axes.set(xlim=(1 - 0.02 * end, 1.02 * end), ylim=(ruler + 0.4, 0), xlabel="mean rank")
        axes.xaxis.set(ticks_position="top", label_position="top", major_locator=MaxNLocator(10, integer=True))
        axes.spines["top"].set_visible(True)
        axes.spines["bottom"].set_visible(False)

    caption = (
        f"A thick bar joins {noun}s that cannot be told apart: their mean ranks lie within Nemenyi's critical "
        "difference at 5%, or the Friedman test found no difference at all."
    )
    height = 0.8 + 0.24 * (first_row + count)
    width = max(WIDTH, _SCALE_INCHES + _NAME_INCHES * max(map(len, names.values())))
    return Chart(
        f"critical-difference-{noun}s", f"Critical-difference diagram of {noun}s", caption, draw, height, width
    )
