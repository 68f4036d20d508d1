"""`compare`, from options to a Result."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from msgspec import structs

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, write_file
from catbench.base.imports import refuse_imports
from catbench.base.options import CompareOptions, with_keywords
from catbench.base.results import ColumnEffect, Interrupted, Result
from catbench.base.settings import ColumnRule, Data, Settings, Target
from catbench.base.text import listed
from catbench.commands.compare.baseline import check_coverage, comparison_settings, open_baseline, same_efforts
from catbench.data.dataset import Dataset
from catbench.data.splits import scoring_splits
from catbench.encoders.registry import AUTO
from catbench.encoders.scope import encoded_columns
from catbench.io.apart import joined
from catbench.io.names import ColumnFinder
from catbench.runner.experiment import Experiment, Watcher, open_experiment
from catbench.runner.records import losses_of
from catbench.runner.runner import Runner, open_runner
from catbench.search.forward import check_forward
from catbench.search.grid import Effort, Grid, OutOfTime
from catbench.search.race import race_all_splits, settle
from catbench.stats.diagnostics import combined
from catbench.stats.gates import against_baseline, against_threshold
from catbench.stats.level_errors import columns_that_matter
from catbench.stats.verdicts import judge
from catbench.storage.config_file import check_new_config, config_text

_PASSES = 2  # A second pass adds no rows, but evens out the luck of the fits among the finalists.
_CLOSING_SECONDS = 0.3  # Of a time budget, for judging and writing.


@with_keywords
def compare(
    data: Data | None = None,
    target: Target | None = None,
    *,
    config: PathText | None = None,
    write_config: PathText | None = None,
    **options: Unpack[CompareOptions],
) -> Result:
    """Score encodings × models on a file or a DataFrame. Keywords are those of `catbench compare`."""
    data, target = joined(data, target)
    return run_comparison(data, comparison_settings({**options, "target": target}, config), write_config=write_config)


def run_comparison(
    data: Data | None, settings: Settings, watcher: Watcher | None = None, write_config: PathText | None = None
) -> Result:
    if write_config is not None:
        _check_config_request(data, settings, write_config)
    gated = settings.baseline is not None or settings.threshold is not None
    if data is None and settings.data is None and settings.target is None and not gated:
        experiment = open_experiment(*_sample(settings), watcher)
    else:
        experiment = open_experiment(data, settings, watcher)
    result = compare_experiment(experiment)
    if write_config is not None:
        _write_choices(data, experiment, result, write_config)
    return result


def compare_experiment(experiment: Experiment) -> Result:
    settings, baseline = experiment.settings, open_baseline(experiment)
    grid = _grid(experiment, baseline)
    with open_runner(experiment.dataset, settings) as runner:
        try:
            finished = _fill(grid, runner, baseline)
            result = _judged_result(grid, out_of_time=not finished)
            result.forward = check_forward(grid, runner, result.cells) if finished and not baseline else None
        except KeyboardInterrupt:
            raise Interrupted(_judged_result(grid, interrupted=True)) from None
    result.seconds = time.time() - experiment.watcher.started
    result.checks = against_baseline(result, baseline, settings.tolerance) if baseline else []
    result.checks += against_threshold(result, settings.threshold)
    return result


def _grid(experiment: Experiment, baseline: Result | None) -> Grid:
    dataset, settings = experiment.dataset, experiment.settings
    methods, models = settings.methods, settings.models
    if baseline:  # A gate should watch the cells that its baseline has, without their being named again.
        methods = methods or refuse_imports(baseline.methods, str(settings.baseline), "--methods")
        models = models or refuse_imports(baseline.models, str(settings.baseline), "--models")
    methods = experiment.methods(methods)
    if not dataset.schema.features:
        found = listed(f"{column.name} ({column.left_out})" for column in dataset.schema.columns) or "only the target"
        raise CatbenchError(f"{dataset.name} has no column to predict from. It has {found}.")
    splits = experiment.checked(scoring_splits(dataset, settings, _PASSES))
    if not encoded_columns(dataset, splits, experiment.objective.log_target):
        methods = methods[:1]
        experiment.notice(
            f"{dataset.name} has no categories, so every encoding is the same and the models are ranked once."
        )
    deadline = settings.time_budget and experiment.watcher.started + settings.time_budget - _CLOSING_SECONDS
    grid = Grid(experiment, methods, experiment.models(models), splits, deadline)
    if baseline:
        check_coverage(grid, baseline)
    return grid


def _fill(grid: Grid, runner: Runner, baseline: Result | None) -> bool:
    """Whether there was time to finish."""
    settings, count = grid.experiment.settings, len(grid.splits)
    try:
        if baseline and settings.repeats == baseline.settings.get("repeats"):
            grid.run(runner, same_efforts(grid, baseline))
        elif settings.repeats and settings.race:
            race_all_splits(grid, runner)
        elif settings.repeats:
            grid.run(runner, dict.fromkeys(grid.keys, Effort(count)))
        else:
            settle(grid, runner, count if grid.experiment.dataset.folds is not None else -(-count // _PASSES))
    except OutOfTime:
        return False
    return True


def _judged_result(grid: Grid, **ending: bool) -> Result:
    experiment, cells, splits = grid.experiment, grid.cells(), grid.used_splits
    experiment.mark_optimistic(cells, splits)
    losses = {c.key: losses_of(grid.records(c.key)[1], experiment.objective.metric) for c in cells if c.status == "ok"}
    judgement = judge(cells, losses, experiment.settings.margin)
    result = experiment.result(
        "compare", splits, cells, columns_that_matter=_columns(grid), **vars(judgement), **ending
    )
    if result.best:
        parts = [record.diagnostics for record in grid.records(result.best.key)[1] if record.diagnostics]
        result.diagnostics = combined(parts, len(experiment.dataset))
    return result


def _columns(grid: Grid) -> list[ColumnEffect]:
    """From each model's worst and best encoding on the first split."""
    losses, contrasts = grid.losses(), []
    for model in grid.models:
        ranked = sorted((key for key in losses if key[1] == model.label), key=lambda key: losses[key].splits[0])
        if len(ranked) > 1:
            contrasts.append((grid.records(ranked[-1])[1][0].level_errors, grid.records(ranked[0])[1][0].level_errors))
    return columns_that_matter(grid.experiment.dataset.schema.categories, len(grid.splits[0].test), contrasts)


def _sample(settings: Settings) -> tuple[Dataset, Settings]:
    from catbench.data import sample
    from catbench.data.load import load_dataset

    settings = structs.replace(settings, target=sample.TARGET, columns=sample.RULES | settings.columns)
    dataset = load_dataset(sample.houses().head(sample.TRAIN_ROWS), settings)
    notice = (
        "No data was named, so this is the built-in synthetic sample. For your own: catbench compare FILE -t COLUMN"
    )
    return replace(dataset, name=sample.NAME, synthetic=True, notices=[notice, *dataset.notices]), settings


def _check_config_request(data: Data | None, settings: Settings, path: PathText) -> None:
    methods = [*(settings.methods or []), *(rule.method or "" for rule in settings.columns.values())]
    if AUTO not in (method.strip().lower() for method in methods):
        raise CatbenchError("--write-config saves what auto chose. Add auto to --methods.")
    if data is None and settings.data is None:
        raise CatbenchError("No data was named, and --write-config never describes the built-in sample. Name a file.")
    check_new_config(path)


def _write_choices(data: Data | None, experiment: Experiment, result: Result, path: PathText) -> None:
    best = structs.replace(result, cells=[cell for cell in result.cells if cell.choices]).best
    if best is None:
        experiment.notice(f"auto chose nothing, so {path} was not written.")
        return
    settings, schema = experiment.settings, experiment.dataset.schema
    finder = ColumnFinder([column.name for column in (*schema.columns, schema.target) if column])
    rules = {finder.require(name): rule for name, rule in settings.columns.items()}
    for choice in best.choices:
        rules[choice.column] = structs.replace(rules.get(choice.column, ColumnRule()), method=choice.method)
    chosen = structs.replace(
        settings, columns=rules, method=best.method, methods=[best.method], model=best.model, models=[best.model]
    )
    write_file(path, config_text(settings.data if data is None else data, chosen, schema, Path(path).parent))
    experiment.notice(f"Wrote {path} with the methods that auto chose for {best.model}.")
