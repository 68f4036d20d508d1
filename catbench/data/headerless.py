"""Match a table with no header to the columns of training. Its names are places, so one column fewer shifts them."""

from catbench.base.errors import CatbenchError
from catbench.base.text import counted
from catbench.data.schema import Schema
from catbench.io.header import GridTable
from catbench.io.names import numbered_names
from catbench.io.table import Table


def line_up(table: Table, schema: Schema, labelled: bool) -> None:
    """It must have all of training's columns, or all but the target."""
    if not isinstance(table, GridTable) or table.has_header:
        return
    names, target = [column.name for column in schema.columns], schema.target
    width = len(names) + bool(target)
    if len(table.columns) == width or not set(names) <= set(numbered_names(width)):
        return
    if target and not labelled and len(table.columns) == len(names):
        notice = f"{table.name} has one column fewer than training, so it is taken to lack the target, {target.name}."
        table.name_columns(names, notice)
        return
    raise CatbenchError(
        f"{table.name} has no header and {counted(len(table.columns), 'column')}, where training had {width}, so they "
        "cannot be matched by place. Give it training's columns, or a header that says which it has: column_1 and on."
    )
