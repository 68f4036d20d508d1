"""`compare`: every encoding × model on the same repeated splits, with verdicts."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from msgspec import structs

from catbench.base.config import grid_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, write_file
from catbench.base.imports import refuse_imports
from catbench.base.options import CompareOptions, with_keywords
from catbench.base.results import Result
from catbench.base.settings import ColumnRule, Data, Settings
from catbench.base.text import listed
from catbench.data.dataset import Dataset
from catbench.data.splits import overlap_of, repeated_splits
from catbench.encoders.registry import AUTO
from catbench.io.names import ColumnFinder
from catbench.runner.experiment import Experiment, Watcher, describe_dataset, open_experiment
from catbench.runner.runner import open_runner
from catbench.search.grid import Grid
from catbench.stats.gates import against_baseline, against_threshold
from catbench.stats.verdicts import encoding_differences, judge
from catbench.storage.config_file import check_new_config, config_text
from catbench.storage.results import read_baseline


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the splits that were finished."""

    def __init__(self, result: Result) -> None:
        self.result = result


@with_keywords
def compare(
    data: Data | None = None,
    target: str | None = None,
    *,
    config: PathText | None = None,
    write_config: PathText | None = None,
    **options: Unpack[CompareOptions],
) -> Result:
    """Score encodings × models on a file or DataFrame. `options` are the fields of `Settings`."""
    return run_comparison(data, grid_settings({**options} | {"target": target}, config), write_config=write_config)


def run_comparison(
    data: Data | None, settings: Settings, watcher: Watcher | None = None, write_config: PathText | None = None
) -> Result:
    if write_config is not None:
        check_config_request(data, settings, write_config)
    gated = settings.baseline is not None or settings.threshold is not None
    if data is None and settings.data is None and settings.target is None and not gated:
        experiment = open_experiment(*_sample(settings), watcher)
    else:
        experiment = open_experiment(data, settings, watcher)
    baseline = _baseline(experiment)
    # A gate should watch the cells that its baseline has, without their being named again.
    methods, models = settings.methods, settings.models
    if baseline:
        methods = methods or refuse_imports(baseline.methods, str(settings.baseline), "--methods")
        models = models or refuse_imports(baseline.models, str(settings.baseline), "--models")
    splits = experiment.checked(repeated_splits(experiment.dataset, settings))
    grid = Grid(experiment, experiment.methods(methods), experiment.models(models), splits)
    if baseline:
        _check_coverage(grid, baseline)
    _check_for_categories(experiment)
    with open_runner(experiment.dataset, settings) as runner:
        try:
            grid.run(runner)
        except KeyboardInterrupt:
            raise Interrupted(_judged_result(grid, interrupted=True)) from None
    result = _judged_result(grid)
    result.checks = against_baseline(result, baseline, settings.tolerance) if baseline else []
    result.checks += against_threshold(result, settings.threshold)
    if write_config is not None:
        write_choices(data, experiment, result, write_config)
    return result


def _judged_result(grid: Grid, interrupted: bool = False) -> Result:
    experiment, metric = grid.experiment, grid.experiment.objective.metric
    cells, splits = grid.finished_cells() if interrupted else (grid.cells(), grid.splits)
    experiment.mark_optimistic(cells, splits)
    detectable = judge(cells, metric, overlap_of(splits), experiment.settings.margin)
    differences = encoding_differences(cells, metric, overlap_of(splits))
    return experiment.result(
        "compare", splits, cells, detectable=detectable, differences=differences, interrupted=interrupted
    )


def _baseline(experiment: Experiment) -> Result | None:
    if (path := experiment.settings.baseline) is None:
        return None
    baseline = read_baseline(path, describe_dataset(experiment.dataset).target, experiment.objective.metric_name)
    if baseline.command not in ("compare", "train"):
        raise CatbenchError(f"The baseline {path} comes from {baseline.command}. Save one with `catbench compare -o`.")
    return baseline


def _check_coverage(grid: Grid, baseline: Result) -> None:
    scored = [cell for cell in baseline.cells if cell.status == "ok"]
    models = [model.label for model in grid.models]
    unchecked = [cell.name for cell in scored if cell.method not in grid.methods or cell.model not in models]
    if len(unchecked) == len(scored):
        raise CatbenchError(
            f"This run has none of the baseline's pipelines ({listed(unchecked, 4)}), so the gate would check nothing. "
            "Leave out --methods and --models to run them."
        )
    if unchecked:
        grid.experiment.notice(f"In the baseline, but not in this run and so not checked: {listed(unchecked, 4)}.")


def _sample(settings: Settings) -> tuple[Dataset, Settings]:
    from catbench.data import sample
    from catbench.data.load import load_dataset

    settings = structs.replace(settings, target=sample.TARGET, columns=sample.RULES | settings.columns)
    dataset = load_dataset(sample.houses().head(sample.TRAIN_ROWS), settings)
    notice = (
        "No data was named, so this is the built-in synthetic sample. For your own: catbench compare FILE -t COLUMN"
    )
    return replace(dataset, name=sample.NAME, synthetic=True, notices=[notice, *dataset.notices]), settings


def _check_for_categories(experiment: Experiment) -> None:
    schema = experiment.dataset.schema
    if schema.encodable:
        return
    found = (
        listed(f"{column.name} ({column.left_out or column.kind})" for column in schema.columns) or "only the target"
    )
    raise CatbenchError(
        f"{experiment.dataset.name} has no categorical column, so there are no encodings to compare. It has {found}. "
        "If some of these are codes, name them: --categorical COLUMNS (or all)."
    )


def check_config_request(data: Data | None, settings: Settings, path: PathText) -> None:
    methods = [*(settings.methods or []), *(rule.method or "" for rule in settings.columns.values())]
    if AUTO not in (method.strip().lower() for method in methods):
        raise CatbenchError("--write-config saves what auto chose. Add auto to --methods.")
    if data is None and settings.data is None:
        raise CatbenchError("No data was named, and --write-config never describes the built-in sample. Name a file.")
    check_new_config(path)


def write_choices(data: Data | None, experiment: Experiment, result: Result, path: PathText) -> None:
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
    write_file(path, config_text(settings.data if data is None else data, chosen, schema, [], Path(path).parent))
    experiment.notice(f"Wrote {path} with the methods that auto chose for {best.model}.")
