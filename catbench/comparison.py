"""`compare`: every encoding × model on the same repeated splits, with verdicts."""

from dataclasses import replace
from typing import Any

from msgspec import structs

from catbench.analysis.gates import against_baseline, against_threshold
from catbench.analysis.verdicts import encoding_differences, judge
from catbench.config import grid_settings
from catbench.data.dataset import Dataset
from catbench.errors import CatbenchError
from catbench.experiment.chosen_config import check_config_request, write_choices
from catbench.experiment.grid import Grid
from catbench.experiment.runner import open_runner
from catbench.experiment.splits import repeated_splits
from catbench.experiment.study import Study, Watcher, describe_dataset, open_study, overlap_of
from catbench.files import PathText
from catbench.imports import refuse_imports
from catbench.results import Result
from catbench.settings import Settings, Table
from catbench.storage.results import read_baseline
from catbench.text import listed


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the splits that were finished."""

    def __init__(self, result: Result) -> None:
        self.result = result


def compare(
    data: Table | None = None,
    target: str | None = None,
    *,
    config: PathText | None = None,
    write_config: PathText | None = None,
    **options: Any,
) -> Result:
    """Score encodings × models on a file or DataFrame. `options` are the fields of `Settings`."""
    return run_comparison(data, grid_settings(options | {"target": target}, config), write_config=write_config)


def run_comparison(
    data: Table | None, settings: Settings, watcher: Watcher | None = None, write_config: PathText | None = None
) -> Result:
    if write_config is not None:
        check_config_request(data, settings, write_config)
    gated = settings.baseline is not None or settings.threshold is not None
    if data is None and settings.data is None and settings.target is None and not gated:
        study = open_study(*_sample(settings), watcher)
    else:
        study = open_study(data, settings, watcher)
    baseline = _baseline(study)
    # A gate should watch the cells that its baseline has, without their being named again.
    methods, models = settings.methods, settings.models
    if baseline:
        methods = methods or refuse_imports(baseline.methods, str(settings.baseline), "--methods")
        models = models or refuse_imports(baseline.models, str(settings.baseline), "--models")
    splits = study.checked(repeated_splits(study.dataset, settings))
    grid = Grid(study, study.methods(methods), study.models(models), splits)
    if baseline:
        _check_coverage(grid, baseline)
    _check_for_categories(study)
    with open_runner(study.dataset, settings) as runner:
        try:
            grid.run(runner)
        except KeyboardInterrupt:
            raise Interrupted(_judged_result(grid, interrupted=True)) from None
    result = _judged_result(grid)
    result.checks = against_baseline(result, baseline, settings.tolerance) if baseline else []
    result.checks += against_threshold(result, settings.threshold)
    if write_config is not None:
        write_choices(data, study, result, write_config)
    return result


def _judged_result(grid: Grid, interrupted: bool = False) -> Result:
    study, metric = grid.study, grid.study.objective.metric
    cells, splits = grid.finished_cells() if interrupted else (grid.cells(), grid.splits)
    study.mark_optimistic(cells, splits)
    detectable = judge(cells, metric, overlap_of(splits), study.settings.margin)
    differences = encoding_differences(cells, metric, overlap_of(splits))
    return study.result(
        "compare", splits, cells, detectable=detectable, differences=differences, interrupted=interrupted
    )


def _baseline(study: Study) -> Result | None:
    if (path := study.settings.baseline) is None:
        return None
    baseline = read_baseline(path, describe_dataset(study.dataset).target, study.objective.metric_name)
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
        grid.study.notice(f"In the baseline, but not in this run and so not checked: {listed(unchecked, 4)}.")


def _sample(settings: Settings) -> tuple[Dataset, Settings]:
    from catbench.data import sample
    from catbench.data.load import load_dataset

    settings = structs.replace(settings, target=sample.TARGET, columns=sample.RULES | settings.columns)
    dataset = load_dataset(sample.houses().head(sample.TRAIN_ROWS), settings)
    notice = (
        "No data was named, so this is the built-in synthetic sample. For your own: catbench compare FILE -t COLUMN"
    )
    return replace(dataset, name=sample.NAME, synthetic=True, notices=[notice, *dataset.notices]), settings


def _check_for_categories(study: Study) -> None:
    schema = study.dataset.schema
    if schema.categories:
        return
    found = (
        listed(f"{column.name} ({column.left_out or column.kind})" for column in schema.columns) or "only the target"
    )
    raise CatbenchError(
        f"{study.dataset.name} has no categorical column, so there are no encodings to compare. It has {found}. "
        "If some of these are codes, name them: --categorical COLUMNS (or all)."
    )
