"""Run many searches side by side. Each depends on its own trials alone, so the order of the jobs changes nothing."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev

from catbench.base.results import Key
from catbench.data.splits import Split
from catbench.models.base import Knobs
from catbench.models.registry import Candidate, Encoding
from catbench.runner.experiment import Experiment
from catbench.runner.jobs import Job
from catbench.runner.records import Record
from catbench.runner.runner import Runner
from catbench.search.tuning.sampler import Proposal, Sampler

_WEAK = 1.015  # A trial this far behind the best so far, on its first fold, gets no more folds.
_JOBS_PER_WORKER = 3  # With fewer, sharing one encoding among several models leaves workers idle.
_GRACE_SECONDS = 1.0  # For a fit that is under way when the time ends. Ending it would cost a new worker, and longer.
_MORE_ROUNDS = 1.3  # A final fit has about twice the rows of one that found where to stop.


@dataclass(frozen=True)
class Trial:
    params: Knobs
    encoding: Encoding
    losses: list[float]  # By fold. Empty if it failed, and short if it was weak.
    seconds: float = 0.0  # For one fit.


@dataclass(eq=False)
class Tuner:
    """The search for one pipeline on one set of rows."""

    method: str
    candidate: Candidate
    folds: list[Split]
    scored_on: Split  # Its held-out rows are in none of the folds.
    on_sample: bool = False
    trials: list[Trial] = field(default_factory=list)  # The first is of the default parameters.
    sampler: Sampler | None = None
    exhausted: bool = False

    @property
    def key(self) -> Key:
        return self.method, self.candidate.label

    @property
    def best(self) -> Trial:
        """The default, unless a trial gains more than its standard error. The best of many is often just lucky."""
        whole = [trial for trial in self.trials if len(trial.losses) == len(self.folds)]
        clear = [trial for trial in whole if trial is whole[0] or _clearly_lower(trial.losses, whole[0].losses)]
        return min(clear, key=lambda trial: fmean(trial.losses), default=Trial({}, {}, []))

    @property
    def has_gained(self) -> bool:
        return bool(self.best.params or self.best.encoding)

    @property
    def tuned(self) -> Candidate:
        return self.candidate.with_params(self.best.params, self.best.encoding)

    @property
    def loss(self) -> float:
        return fmean(self.best.losses or [float("inf")])


@dataclass
class _Running:
    tuner: Tuner
    proposal: Proposal
    folds: deque[Split]  # Those that may start now.
    records: list[Record] = field(default_factory=list)


def score_pipelines(
    experiment: Experiment,
    runner: Runner,
    pipelines: list[tuple[str, Candidate, Split]],
    deadline: float | None,
    last_start: float | None = None,
) -> dict[Key, list[Record]]:
    """A fit that is under way at `last_start` goes on, since ending it would cost a new worker."""
    shared: dict[tuple[str, Split], list[Candidate]] = defaultdict(list)
    for method, candidate, split in pipelines:
        shared[method, split].append(candidate)
    if last_start or len(shared) < _JOBS_PER_WORKER * runner.workers:
        jobs = [experiment.job(method, split, [own], reuse=True, deadline=deadline) for method, own, split in pipelines]
    else:
        jobs = [experiment.job(*key, candidates, deadline=deadline) for key, candidates in shared.items()]
    records: dict[Key, list[Record]] = defaultdict(list)
    timed = (replace(job, deadline=last_start) if last_start and time.time() > last_start else job for job in jobs)
    for record in runner.run(timed):
        records[record.method, record.model].append(record)
    return records


def run_trials(
    experiment: Experiment, runner: Runner, tuners: list[Tuner], count: float, deadline: Callable[[], float | None]
) -> bool:
    """Bring each search up to `count` trials, the one with the fewest first. Returns whether the time sufficed."""
    running: dict[Tuner, _Running] = {}
    in_time = True

    def jobs() -> Iterator[Job | None]:
        while in_time:
            idle = [own for own in tuners if own not in running and len(own.trials) < count and not own.exhausted]
            if ready := next((own for own in running.values() if own.folds), None):
                tuner, (params, encoding, traced, _) = ready.tuner, ready.proposal
                candidate = tuner.candidate.with_params(params, encoding)
                options = {"reuse": True, "trace": traced, "deadline": _with_grace(deadline()), "owner": ready}
                yield experiment.job(tuner.method, ready.folds.popleft(), [candidate], **options)
            elif idle:
                tuner = min(idle, key=lambda own: len(own.trials))
                if proposal := tuner.sampler.ask() if tuner.sampler else Proposal({}, {}, False, None):
                    running[tuner] = _Running(tuner, proposal, deque(tuner.folds[: 1 if tuner.sampler else None]))
                tuner.exhausted = not proposal
            elif running:
                yield None
            else:
                return

    for record in runner.run(jobs()):
        trial: _Running = record.owner
        tuner = trial.tuner
        if record.status == "late":
            in_time = False
            continue
        trial.records.append(record)
        if len(trial.records) < len(tuner.folds) and (len(trial.records) > 1 or not tuner.sampler):
            continue
        outcome = _outcome(experiment, trial)
        if len(trial.records) < len(tuner.folds) and outcome.losses and outcome.losses < [_WEAK * tuner.best.losses[0]]:
            trial.folds.extend(tuner.folds[1:])
        else:
            _settle(experiment, running.pop(tuner), outcome)
    return in_time


def _with_grace(deadline: float | None) -> float | None:
    return deadline + _GRACE_SECONDS if deadline and time.time() < deadline else deadline


def _outcome(experiment: Experiment, trial: _Running) -> Trial:
    records, metric = sorted(trial.records, key=lambda record: record.split), experiment.objective.metric
    params, encoding = trial.proposal.params, trial.proposal.encoding
    if any(record.status != "ok" for record in records):
        return Trial(params, encoding, [])
    losses = [metric.loss(record.score) for record in records]
    path, stops = trial.tuner.candidate.family.path, [record.params.get("stopped_at") for record in records]
    may_fix_length = not (trial.tuner.on_sample or trial.tuner.candidate.has_own_length)
    if path and records[0].path and len({len(record.path) for record in records}) == 1:
        steps = zip(*(record.path for record in records), strict=True)
        step = min(steps, key=lambda step: fmean(metric.loss(score) for _, score in step))
        losses, params = [metric.loss(score) for _, score in step], params | {path.knob: step[0][0]}
    elif params and all(stops) and _is_plain(experiment) and may_fix_length:
        # With the length known, the final fit need set no rows aside to watch.
        params = params | {"n_estimators": round(_MORE_ROUNDS * fmean(filter(None, stops))), "patience": 0}
    return Trial(params, encoding, losses, fmean(record.seconds for record in records))


def _settle(experiment: Experiment, trial: _Running, outcome: Trial) -> None:
    tuner, best = trial.tuner, trial.tuner.best.losses
    tuner.trials.append(outcome)
    if tuner.sampler:
        # A weak trial is placed by its gap to the best, on the one fold that it ran.
        gap = fmean(outcome.losses) - fmean(best[: len(outcome.losses)]) if outcome.losses else None
        tuner.sampler.tell(trial.proposal, None if gap is None else fmean(best) + gap)
    elif outcome.losses:
        start = min(trial.records, key=lambda record: record.split).params
        identity = (experiment.settings.seed, tuner.method, tuner.candidate.label, tuner.scored_on.index)
        encoder = experiment.open_parameters(tuner.method)
        tuner.sampler = Sampler(tuner.candidate, encoder, start, tuner.loss, identity, paths=_is_plain(experiment))
    else:
        tuner.exhausted = True


def _is_plain(experiment: Experiment) -> bool:
    """Whether fits go uncorrected. A path, or a fixed length, would not hold the correction that others need."""
    return not (experiment.objective.metric.power or experiment.objective.quantile)


def _clearly_lower(losses: list[float], default: list[float]) -> bool:
    gains = [theirs - own for own, theirs in zip(losses, default, strict=True)]
    return fmean(gains) > (stdev(gains) / len(gains) ** 0.5 if len(gains) > 1 else 0)
