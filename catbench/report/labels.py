"""Users' names as a chart's labels: wrapped and not cut, and with the room that they need."""

import re
import warnings
from collections.abc import Sequence

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from catbench.base.text import printable, short_names, shortened

FONT_POINTS = 9
LINE_INCHES = 0.17
_LINE = 28  # Characters.
_LONGEST = 84  # About three lines. A longer name is cut.
# A line may end after a space or a mark that joins words, or before a bracket.
_PIECE = re.compile(rf"\(?[^ _,:+/(]{{1,{_LINE - 2}}}[ _,:+/]?|.")


def label(text: str, longest: int) -> str:
    """On one line, for a name that stands alone."""
    return shortened(printable(text), longest)


def labels(names: Sequence[str]) -> list[str]:
    """Different names get different labels."""
    short = short_names(map(printable, names), _LONGEST)
    return [_wrapped(short[printable(name)]) for name in names]


def most_lines(texts: Sequence[str]) -> int:
    return max((text.count("\n") + 1 for text in texts), default=1)


def widest_inches(texts: Sequence[str]) -> float:
    font = FontProperties(family="DejaVu Sans", size=FONT_POINTS)
    lines = {line for text in texts for line in text.split("\n")}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        return max((text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines), default=0) / 72


def _wrapped(text: str) -> str:
    lines = [""]
    for piece in _PIECE.findall(text):
        if len(lines[-1] + piece.rstrip()) > _LINE:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines)
