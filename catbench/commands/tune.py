"""`tune`: a search for each encoding × model, scored beside the defaults on rows that it never saw."""

import math
import time
from dataclasses import replace
from itertools import chain
from typing import Unpack

from msgspec import structs

from catbench.base.config import grid_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.metrics import Metric
from catbench.base.options import TuneOptions, with_keywords
from catbench.base.results import Cell, Interrupted, Key, Result
from catbench.base.settings import DEFAULT_METHODS, Data, Settings, Target
from catbench.base.text import counted
from catbench.data.splits import Split, folds, folds_to_hold_out, repeated_splits, sampled
from catbench.encoders.scope import encoded_columns
from catbench.io.apart import joined
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment, Watcher, open_experiment
from catbench.runner.records import Record, losses_of, make_cell
from catbench.runner.runner import Runner, open_runner
from catbench.search.tuning.halving import search
from catbench.search.tuning.screen import LIKELY_PIPELINES, Screen
from catbench.search.tuning.trials import Tuner, score_pipelines
from catbench.stats.pairs import Losses
from catbench.stats.verdicts import judge
from catbench.storage.parameters import describe_search

DEFAULT_TRIALS = 20
_SEARCH_FOLDS, _ENOUGH_ROWS = 3, 5_000  # A trial runs only the folds that it takes to hold out that many rows.
_SCORING_ROWS = 2  # A fit that is scored has at most this many times the rows of one in the search.
_CLOSING_SECONDS = 0.8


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
    scoring = settings if settings.nested else structs.replace(settings, repeats=1)
    splits = experiment.checked(repeated_splits(experiment.dataset, scoring))
    searched_rows = describe_search(experiment.dataset, splits[0].train, settings.nested)
    grid, named = _grid(experiment, splits), bool(settings.methods or settings.models)
    end = settings.time_budget and experiment.watcher.started + settings.time_budget - _CLOSING_SECONDS

    with open_runner(experiment.dataset, settings) as runner:
        chosen, screen, rows = list(grid), None, None
        # Under --nested, the rows of one split's search score another's, so they must not choose what is searched.
        if not settings.nested and (end or not named):
            fold = _inner_folds(experiment, splits[0], None)[-1]
            screen = Screen.run(experiment, runner, grid, fold, end)
            chosen = screen.contenders(by_model=named)
            work = (end - time.time()) * runner.workers if end else math.inf
            chosen = chosen if named else screen.affordable(chosen, len(fold.train), work)
            if end and (most := screen.affordable_rows(chosen, work)) < len(fold.train):
                rows, splits = most, [sampled(splits[0], _SCORING_ROWS * most, settings.seed)]
                experiment.notice(f"To fit the time budget, the search has {counted(rows, 'row')} in each fit.")
        pipelines = [(key[0], grid[key], split) for split in splits for key in chosen]
        defaults = score_pipelines(experiment, runner, pipelines, end)
        inner = {split: _inner_folds(experiment, split, rows) for split in splits}
        tuners = [
            Tuner(method, replace(model, preset="default"), inner[split], split, on_sample=bool(rows))
            for method, model, split in pipelines
            if all(record.status == "ok" for record in defaults[method, model.label])
        ]
        interrupted = _search(experiment, runner, tuners, end, halving=screen is not None, by_model=named)
        changed = [own for own in tuners if own.has_gained or settings.params == "library"]
        tuned = score_pipelines(experiment, runner, [(t.method, t.tuned, t.scored_on) for t in changed], None)

    if end and not interrupted:
        ran = [*(screen.records.values() if screen and (named or not chosen) else ()), *chain(*defaults.values())]
        _check_searched(experiment, any(record.status == "late" for record in ran), tuners)
    # Where the search found nothing better, the default's scores are the tuned ones too.
    latest = {key: list({record.split: record for record in defaults[key] + tuned[key]}.values()) for key in chosen}
    metric = experiment.objective.metric
    searched = {key: _cell(key, defaults[key], latest[key], tuners, metric) for key in chosen}
    losses = {key: losses_of(latest[key], metric) for key, cell in searched.items() if cell.status == "ok"}
    favourite = None if settings.nested else _favourite(tuners, losses)
    judgement = judge(list(searched.values()), losses, settings.margin, favourite)
    cells = [screen.cell(key) if screen and key not in searched else searched[key] for key in grid]
    result = experiment.result("tune", splits, cells, search=searched_rows, interrupted=interrupted, **vars(judgement))
    if interrupted:
        raise Interrupted(result)
    return result


def _grid(experiment: Experiment, splits: list[Split]) -> dict[Key, Candidate]:
    settings = experiment.settings
    methods = experiment.methods(settings.methods, (*(method for method, _ in LIKELY_PIPELINES), *DEFAULT_METHODS))
    if not (settings.methods or encoded_columns(experiment.dataset, splits, experiment.objective.log_target)):
        methods = [DEFAULT_METHODS[0]]
    models = experiment.models(settings.models)
    if fixed := [model.label for model in models if not model.family.space]:
        experiment.notice(f"There is no search space for {', '.join(fixed)}, so its parameters stay as given.")
    return {(method, model.label): model for method in methods for model in models}


def _inner_folds(experiment: Experiment, split: Split, rows: int | None) -> list[Split]:
    seed = experiment.settings.seed
    inner = folds(experiment.dataset, split.train, _SEARCH_FOLDS, seed)
    inner = inner[: folds_to_hold_out(_ENOUGH_ROWS, inner)] if experiment.dataset.times is None else inner
    return [sampled(fold, rows, seed) for fold in inner] if rows else inner


def _search(
    experiment: Experiment, runner: Runner, tuners: list[Tuner], end: float | None, halving: bool, by_model: bool
) -> bool:
    """Returns whether the user interrupted it."""
    settings, watcher = experiment.settings, experiment.watcher

    def deadline() -> float | None:
        if not (end and settings.time_budget):
            return None
        watcher.progress(time.time() - watcher.started, settings.time_budget)
        scoring = [_SCORING_ROWS * tuner.best.seconds for tuner in tuners if tuner.has_gained]
        return end - max([sum(scoring) / runner.workers, *scoring])

    trials = settings.trials or (math.inf if end else DEFAULT_TRIALS)
    try:
        search(experiment, runner, tuners, trials, deadline, halving=halving, by_model=by_model)
    except KeyboardInterrupt:
        if all(len(tuner.trials) < 2 for tuner in tuners):  # The first trial is the default parameters.
            raise
        watcher.notice("Scoring the best parameters so far. Ctrl-C again gives them up.")
        return True
    return False


def _favourite(tuners: list[Tuner], held_out: dict[Key, Losses]) -> Key | None:
    """The lowest loss over the search's folds and the held-out rows together. Those rows alone often pick by luck."""

    def total(tuner: Tuner) -> float:
        searched = sum(len(fold.test) for fold in tuner.folds)
        return searched * tuner.loss + len(tuner.scored_on.test) * float(held_out[tuner.key].splits[0])

    best = min((tuner for tuner in tuners if tuner.key in held_out and tuner.best.losses), key=total, default=None)
    return best.key if best else None


def _check_searched(experiment: Experiment, late: bool, tuners: list[Tuner]) -> None:
    """Parameters from a search that never ran must not pass for tuned ones, or replace earlier ones."""
    settings = experiment.settings
    fewer = (
        "lower --repeats: --nested searches every split anew" if settings.nested else "name fewer --methods or --models"
    )
    remedy = f"Raise --time-budget, or {fewer}."
    needed = min(2, settings.trials or 2)  # The first trial is the default parameters.
    searched = [len(tuner.trials) >= needed for tuner in tuners if tuner.candidate.family.space]
    if (searched or late) and not any(searched):
        raise CatbenchError(f"The time budget of {settings.time_budget:g} s ended before any trial did. {remedy}")
    if late or not all(searched):
        experiment.notice(f"The time budget left some pipelines no trials. {remedy}")


def _cell(key: Key, defaults: list[Record], latest: list[Record], tuners: list[Tuner], metric: Metric) -> Cell:
    if late := next((record for record in defaults if record.status == "late"), None):
        return Cell(method=key[0], model=key[1], status="skipped", reason=late.reason)
    default, cell = make_cell(*key, defaults, metric), make_cell(*key, latest, metric)
    if tuner := next((tuner for tuner in tuners if tuner.key == key), None):
        cell.tuned, cell.tuned_encoding, cell.trials = tuner.best.params, tuner.best.encoding, len(tuner.trials)
    cell.default_mean, cell.default_scores = default.mean, default.scores
    return cell
