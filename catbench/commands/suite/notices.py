"""What a suite says of the tables and encodings that its ranking leaves out, and of its tables' own messages."""

import re
from collections import defaultdict

from catbench.base.options import SuiteOptions
from catbench.base.settings import Settings
from catbench.base.suite import SuiteResult, TableResult
from catbench.base.text import listed
from catbench.stats.standings import identity

_KEYS_ONLY = set(Settings.__struct_fields__) - {*SuiteOptions.__annotations__, "repeats", "format"}


def with_keys(message: str) -> str:
    """A table's messages name the flags of `compare`. Most are keys of the file here."""
    return re.sub(
        r"(?<![^\s(])--([a-z-]+)",
        lambda flag: f"`{flag[1]}`" if flag[1].replace("-", "_") in _KEYS_ONLY else flag[0],
        message,
    )


def ranking_notices(result: SuiteResult) -> list[str]:
    compared = [table for table in result.results if isinstance(table, TableResult)]
    if result.test is None:
        names = listed(table.name for table in compared)
        return [f"There is nothing to rank. These tables have no categories, one encoding or no score: {names}."]
    ranked = [table for table in compared if table.name in result.test.tables]
    notices = [*_unranked_tables(compared, ranked), *_unranked_methods(result, ranked)]
    if scoreless := result.test.left_out:
        notices.append(f"Listed last and left out of the test, for having no score on any table: {listed(scoreless)}.")
    if optimistic := [table.name for table in compared if any(cell.optimistic for cell in table.cells)]:
        notices.append(f"Tuned on the rows that score them, and so ranked too well: pipelines of {listed(optimistic)}.")
    return notices


def _unranked_tables(compared: list[TableResult], ranked: list[TableResult]) -> list[str]:
    counted_as, by_reason = {identity(table): table.name for table in ranked}, defaultdict(list)
    for table in compared:
        if table.name in counted_as.values():
            continue
        if len(table.methods) < 2 or table.best is None:
            reason = "having no categories, one encoding or no score"
        elif identity(table) in counted_as:
            reason = f"having the rows and target of {counted_as[identity(table)]}, which count once"
        else:
            reason = "sharing fewer than two encodings with the other tables"
        by_reason[reason].append(table.name)
    return [f"Not ranked overall, for {reason}: {listed(names)}." for reason, names in by_reason.items()]


def _unranked_methods(result: SuiteResult, ranked: list[TableResult]) -> list[str]:
    by_reason = defaultdict(list)
    for method in result.methods:
        if all(own.method != method for own in result.ranking):
            lacking = [table.name for table in ranked if method not in table.methods]
            by_reason[f"not asked for on {listed(lacking)}" if lacking else "skipped on every table"].append(method)
    return [f"Not ranked overall, as {reason}: {listed(methods)}." for reason, methods in by_reason.items()]
