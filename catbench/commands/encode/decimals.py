"""Copied numbers keep their spelling, so the codes beside them must take their decimal mark."""

from catbench.base.settings import Settings
from catbench.data.formats import DECIMAL, agreed, weigh
from catbench.data.scan import Scan
from catbench.data.schema import Column, Schema
from catbench.io.table import Table

_JUDGED_ROWS = 5000  # Enough for a fraction to show, and quick.


def training_mark(schema: Schema, copied: set[str]) -> str:
    return agreed(column.decimal for column in _numbers(schema) if column.name in copied) or "."


def new_mark(schema: Schema, copied: dict[str, str], table: Table, settings: Settings) -> str:
    """`copied` leads from training's names to the table's, which may have been saved in another country."""
    names = [copied[column.name] for column in _numbers(schema) if column.name in copied]
    if not names or table.typed_numbers.intersection(names):
        return "."
    if settings.decimal:
        return settings.decimal
    scan = Scan(lambda: [next(table.parts()).slice(0, _JUDGED_ROWS)], names)
    usual = training_mark(schema, set(copied)) if table.separator == schema.separator else "."
    return agreed(weigh(scan.take(name), DECIMAL).favoured for name in names) or usual


def _numbers(schema: Schema) -> list[Column]:
    return [column for column in (*schema.columns, schema.target) if column and column.kind == "numeric"]
