"""`suite`, from a file of tables to their ranking."""

import time
from collections.abc import Callable, Sequence
from typing import Unpack

from msgspec import structs

from catbench.base.errors import CatbenchError
from catbench.base.options import SuiteOptions, with_keywords
from catbench.base.results import Cell, Result
from catbench.base.suite import FailedTable, ModelRanking, SuiteResult, TableResult
from catbench.commands.compare.run import compare_experiment
from catbench.commands.suite.notices import ranking_notices, with_keys
from catbench.commands.suite.reading import Entry, Source, Suite, read_suite
from catbench.runner.experiment import Experiment, Watcher, open_experiment
from catbench.stats.standings import standings

# Ranks need every cell on the same splits. Few will do, since the evidence comes from the number of tables.
_REPEATS = 5


@with_keywords
def suite(source: Source, *, repeats: int | None = None, **options: Unpack[SuiteOptions]) -> SuiteResult:
    """Rank encodings over many tables. `source` is a TOML file, or a dict of its keys in which data may be DataFrames.

    Keywords win over the suite's own keys.
    """
    return run_suite(read_suite(source, {**options, "repeats": repeats}), Watcher())


def run_suite(planned: Suite, watcher: Watcher) -> SuiteResult:
    count = len(planned.entries)
    results = [_outcome(entry, _table_watcher(watcher, done, count)) for done, entry in enumerate(planned.entries)]
    compared = [table for table in results if isinstance(table, TableResult)]
    if not compared:
        reasons = (f"{table.name}: {table.reason}" for table in results if isinstance(table, FailedTable))
        raise CatbenchError(f"No table could be compared. {' '.join(reasons)}")
    ranked = [table for table in compared if len(table.methods) > 1]
    ranking, test = standings(ranked)
    by_model = []
    for model in dict.fromkeys(model for table in ranked for model in table.models):
        own, own_test = standings(ranked, model)
        by_model += [ModelRanking(model=model, ranking=own, test=own_test)] if own_test else []
    result = SuiteResult(name=planned.name, ranking=ranking, test=test, by_model=by_model, results=results)
    result.notices, result.seconds = ranking_notices(result), time.time() - watcher.started
    return result


def _table_watcher(watcher: Watcher, before: int, count: int) -> Watcher:
    """A table's notices are in its result. Those of twenty tables at once would bury the ranking."""
    return Watcher(progress=lambda done, total: watcher.progress(before + done / max(total, 1), count))


def _outcome(entry: Entry, watcher: Watcher) -> TableResult | FailedTable:
    settings = structs.replace(entry.settings, repeats=entry.settings.repeats or _REPEATS)
    try:
        experiment = open_experiment(entry.frame, settings, watcher)
        result = _compared(experiment)
    except Exception as error:  # Whatever is wrong with one table, the others still count.
        reason = str(error) if isinstance(error, CatbenchError) else f"{type(error).__name__}: {error}"
        return FailedTable(name=entry.name, reason=with_keys(reason))
    result.notices = [with_keys(notice) for notice in result.notices]
    return TableResult(name=entry.name, leaks=[with_keys(leak) for leak in experiment.leaks], **structs.asdict(result))


def _compared(experiment: Experiment) -> Result:
    """`compare` refuses what cannot be imported, or does not suit the target. Here only its cells fail."""
    settings = experiment.settings
    methods, bad_methods = _sorted_out(settings.methods, experiment.methods)
    models, bad_models = _sorted_out(settings.models, experiment.models)
    experiment.settings = structs.replace(settings, methods=methods, models=models)
    every_method = [*experiment.methods(methods), *bad_methods]
    result = compare_experiment(experiment)
    if len(result.methods) < len(every_method) - len(bad_methods):  # It has no categories, so only one was run.
        bad_methods = {}
    result.cells += [
        Cell(method=method, model=model, status="failed", reason=reason)
        for method in [*result.methods, *bad_methods]
        for model in [*result.models, *bad_models]
        if (reason := bad_methods.get(method) or bad_models.get(model))
    ]
    return result


def _sorted_out(
    names: list[str] | None, check: Callable[[Sequence[str]], object]
) -> tuple[list[str] | None, dict[str, str]]:
    """The names that pass the check, and why the others do not. If none passes, `compare` is left to say why."""
    refused = {}
    for name in names or []:
        try:
            check([name])
        except CatbenchError as error:
            refused[name] = str(error)
    usable = [name for name in names or [] if name not in refused]
    return (usable, refused) if usable else (names, {})
