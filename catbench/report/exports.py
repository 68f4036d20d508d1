"""Markdown and CSV, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from catbench.base.notebook import html_output, html_sentence, html_table
from catbench.base.text import printable, spreadsheet_safe
from catbench.report.document import Block, Entry, Sentence, TextTable, entry

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~#$&@]")


def markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if not isinstance(block, TextTable):
            parts.append(_escaped(Entry(block.text, block.emphasis)))
            continue
        rule = ["--:" if block.is_numeric(column) else "---" for column in range(len(block.header))]
        header = [_escaped(name) for name in block.header]
        body = [[_escaped(value) for value in row] for row in block.rows + block.footer]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
        parts += [_escaped(Entry(block.title, "best")), table, _escaped(block.caption)]
    return "\n\n".join(part for part in parts if part) + "\n"


def notebook_html(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Sentence):
            parts.append(html_sentence(block.text))
        else:
            rows = ([entry(value).text for value in row] for row in (*block.rows, *block.footer))
            parts += [html_sentence(block.title), html_table(block.header, rows), html_sentence(block.caption)]
    return html_output(parts)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    output = io.StringIO()
    safe = ([spreadsheet_safe(printable(v)) if isinstance(v, str) else v for v in row] for row in (header, *rows))
    csv.writer(output, lineterminator="\n").writerows(safe)
    return output.getvalue()


def _escaped(value: str | Entry) -> str:
    text = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(entry(value).text.strip()))
    return f"**{text}**" if text and entry(value).emphasis in ("best", "bad") else text
