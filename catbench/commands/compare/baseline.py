"""Under `--baseline`, a run repeats the saved one: its objective, its splits, and each cell's share of them."""

from collections.abc import Mapping
from typing import Any

from catbench.base.config import grid_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.imports import refuse_imports
from catbench.base.results import Key, Result
from catbench.base.settings import Settings
from catbench.base.text import listed
from catbench.runner.experiment import Experiment, describe_dataset
from catbench.search.grid import Effort, Grid
from catbench.storage.results import read_baseline, read_result

_INHERITED = (
    *("task", "metric", "positive", "weight", "exposure"),
    *("repeats", "test_size", "seed", "split_duplicates", "group", "time", "fold_column"),
)


def comparison_settings(options: Mapping[str, Any], config: PathText | None) -> Settings:
    """Options win over the config, and that over the baseline."""
    settings = grid_settings(options, config)
    if settings.baseline is None:
        return settings
    saved = read_result(settings.baseline).settings
    if settings.metric is None:
        refuse_imports([str(saved.get("metric"))], settings.baseline, "--metric")
    return grid_settings(options, config, {name: saved.get(name) for name in _INHERITED})


def open_baseline(experiment: Experiment) -> Result | None:
    if (path := experiment.settings.baseline) is None:
        return None
    baseline = read_baseline(path, describe_dataset(experiment.dataset).target, experiment.objective.metric)
    if baseline.command not in ("compare", "train"):
        raise CatbenchError(f"The baseline {path} comes from {baseline.command}. Save one with `catbench compare -o`.")
    return baseline


def check_coverage(grid: Grid, baseline: Result) -> None:
    scored = [cell for cell in baseline.cells if cell.status == "ok"]
    unchecked = [cell.name for cell in scored if cell.key not in grid.keys]
    if len(unchecked) == len(scored):
        raise CatbenchError(
            f"This run has none of the baseline's pipelines ({listed(unchecked, 4)}), so the gate would check nothing. "
            "Leave out --methods and --models to run them."
        )
    if unchecked:
        grid.experiment.notice(f"In the baseline, but not in this run and so not checked: {listed(unchecked, 4)}.")


def same_efforts(grid: Grid, baseline: Result) -> dict[Key, Effort]:
    """A cell that the baseline did not score runs as many splits as its best did."""
    most = min(baseline.splits.count, len(grid.splits))
    known = {cell.key: Effort(min(len(cell.scores), most), cell.sample_rows) for cell in baseline.cells if cell.scores}
    return {key: known.get(key, Effort(most)) for key in grid.keys}
