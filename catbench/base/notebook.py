"""What Jupyter shows. Every text is escaped here, since names and levels come from users' files."""

from collections.abc import Iterable, Sequence
from html import escape

from catbench.base.text import printable


def html_output(parts: Iterable[str]) -> str:
    """The classes keep MathJax from reading two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def html_sentence(text: str) -> str:
    return _element("p", text) if text else ""


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(_row("td", row) for row in rows)
    return f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>"


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(printable(text))}</{tag}>"
