"""`tune`: a search for each encoding × model, scored beside the defaults on rows that it never saw."""

import time
from collections import defaultdict
from dataclasses import replace
from itertools import count
from typing import Unpack

import numpy as np
from msgspec import structs

from catbench.base.config import grid_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.metrics import Metric
from catbench.base.options import TuneOptions, with_keywords
from catbench.base.results import Cell, Result
from catbench.base.settings import Data, Settings, Target
from catbench.data.dataset import Dataset
from catbench.data.splits import Split, folds, repeated_splits
from catbench.io.apart import joined
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment, Watcher, open_experiment
from catbench.runner.records import Record, losses_of, make_cell
from catbench.runner.runner import Runner, open_runner
from catbench.search.tuning.rounds import Tuner, run_round
from catbench.stats.verdicts import judge
from catbench.storage.parameters import describe_search

DEFAULT_TRIALS = 20
_SEARCH_FOLDS = 3
_SCORING_PARTS = 4

Records = dict[tuple[str, str], list[Record]]


@with_keywords
def tune(
    data: Data | None = None,
    target: Target | None = None,
    *,
    config: PathText | None = None,
    **options: Unpack[TuneOptions],
) -> Result:
    """Search parameters for each encoding × model. The result's JSON is what `params` takes."""
    data, target = joined(data, target)
    return run_tuning(data, grid_settings({**options} | {"target": target}, config))


def run_tuning(data: Data | None, settings: Settings, watcher: Watcher | None = None) -> Result:
    from_file = settings.params not in ("default", "library")
    experiment = open_experiment(data, structs.replace(settings, params="default") if from_file else settings, watcher)
    if from_file:
        experiment.notice(f"A search starts from the default parameters, so {settings.params} is not read.")
    methods, models, plan = experiment.methods(settings.methods), experiment.models(settings.models), _plan(experiment)
    splits = experiment.checked([split for _, scored_on in plan for split in scored_on])
    if fixed := [model.label for model in models if not model.model.space]:
        experiment.notice(f"There is no search space for {', '.join(fixed)}, so its parameters stay as given.")
    end = experiment.watcher.started + settings.time_budget if settings.time_budget else None

    with open_runner(experiment.dataset, settings) as runner:
        pipelines = [(method, model, split) for split in splits for method in methods for model in models]
        defaults = _score(experiment, runner, pipelines, end)
        tuners = []
        for rows, scored_on in plan:
            inner = folds(experiment.dataset, rows, _SEARCH_FOLDS, settings.seed)
            tuners += [
                Tuner(method, replace(model, preset="default"), inner, scored_on)
                for model in models
                for method in methods
                if all(record.status == "ok" for record in defaults[method, model.label])
            ]
        _search(experiment, runner, tuners, end)
        changed = [tuner for tuner in tuners if tuner.best or settings.params == "library"]
        pipelines = [(t.method, t.candidate.with_params(t.best), split) for t in changed for split in t.scored_on]
        tuned = _score(experiment, runner, pipelines, None)

    if end:
        _check_searched(experiment, defaults, tuners)
    # Where the search found nothing better, the default's scores are the tuned ones too.
    latest = {
        key: list({record.split: record for record in own + tuned[key]}.values()) for key, own in defaults.items()
    }
    metric = experiment.objective.metric
    cells = [_cell(method, model, defaults, latest, tuners, metric) for method in methods for model in models]
    losses = {cell.key: losses_of(latest[cell.key], metric) for cell in cells if cell.status == "ok"}
    judgement = judge(cells, losses, settings.margin)
    search = describe_search(experiment.dataset, plan[0][0], settings.nested)
    return experiment.result("tune", splits, cells, search=search, **vars(judgement))


def _plan(experiment: Experiment) -> list[tuple[np.ndarray, list[Split]]]:
    """For each search, its rows and the splits that score what it finds."""
    dataset, settings = experiment.dataset, experiment.settings
    if settings.nested:
        return [(split.train, [split]) for split in repeated_splits(dataset, settings)]
    first = repeated_splits(dataset, structs.replace(settings, repeats=1))[0]
    if dataset.times is not None or dataset.folds is not None or _is_sparse(dataset, first.test):
        return [(first.train, [first])]
    # The held-out rows are scored in parts, each by a model fitted on all other rows, which gives a spread.
    if dataset.units is not None and len(np.unique(dataset.units[first.test])) < _SCORING_PARTS:
        return [(first.train, [first])]
    parts = folds(dataset, first.test, _SCORING_PARTS, settings.seed)
    return [(first.train, [Split(part.index, np.concatenate([first.train, part.train]), part.test) for part in parts])]


def _is_sparse(dataset: Dataset, rows: np.ndarray) -> bool:
    """Whether there are too few of these rows, or of a class among them, to score them in parts."""
    rarest = np.unique(dataset.y[rows], return_counts=True)[1].min() if dataset.schema.classes else len(rows)
    return len(rows) < 10 * _SCORING_PARTS or (len(dataset.schema.classes) == 2 and rarest < _SCORING_PARTS)


def _score(
    experiment: Experiment, runner: Runner, pipelines: list[tuple[str, Candidate, Split]], deadline: float | None
) -> Records:
    shared: dict[tuple[str, Split], list[Candidate]] = defaultdict(list)
    for method, candidate, split in pipelines:
        shared[method, split].append(candidate)
    records: Records = defaultdict(list)
    for record in runner.run(experiment.job(*key, candidates, deadline=deadline) for key, candidates in shared.items()):
        records[record.method, record.model].append(record)
    return records


def _search(experiment: Experiment, runner: Runner, tuners: list[Tuner], end: float | None) -> None:
    settings = experiment.settings
    trials = settings.trials or (None if end else DEFAULT_TRIALS)
    for done in range(trials) if trials else count():
        deadline = None
        if end and settings.time_budget:
            # Scoring the winners comes last, and fits on about twice the rows of a search fold.
            scoring = sum(2 * tuner.best_seconds * len(tuner.scored_on) for tuner in tuners) / runner.workers
            deadline = end - min(1.0, 0.1 * settings.time_budget) - scoring
            experiment.watcher.progress(time.time() - experiment.watcher.started, settings.time_budget)
        elif trials:
            experiment.watcher.progress(done, trials)
        if not run_round(experiment, runner, [tuner for tuner in tuners if tuner.sampler or not done], deadline):
            break


def _check_searched(experiment: Experiment, defaults: Records, tuners: list[Tuner]) -> None:
    """Parameters from a search that never ran must not pass for tuned ones, or replace earlier ones."""
    settings, remedy = experiment.settings, "Raise --time-budget, or name fewer --methods or --models."
    needed = min(2, settings.trials or 2)  # The first trial is the default parameters.
    searched = [tuner.trials >= needed for tuner in tuners if tuner.candidate.model.space]
    searched += [False for records in defaults.values() if any(record.status == "late" for record in records)]
    if searched and not any(searched):
        raise CatbenchError(f"The time budget of {settings.time_budget:g} s ended before any trial did. {remedy}")
    if not all(searched):
        experiment.notice(f"The time budget left some pipelines no trials. {remedy}")


def _cell(
    method: str, model: Candidate, defaults: Records, latest: Records, tuners: list[Tuner], metric: Metric
) -> Cell:
    key = (method, model.label)
    if late := next((record for record in defaults[key] if record.status == "late"), None):
        return Cell(method=method, model=model.label, status="skipped", reason=late.reason)
    default, cell = make_cell(*key, defaults[key], metric), make_cell(*key, latest[key], metric)
    if tuner := next((tuner for tuner in tuners if (tuner.method, tuner.candidate.label) == key), None):
        cell.tuned, cell.trials = tuner.best, tuner.trials
    cell.default_mean, cell.default_scores = default.mean, default.scores
    return cell
