"""Proposes one model's next knobs, with Optuna. Asked and told in a fixed order, so that it repeats exactly."""

from dataclasses import dataclass
from typing import Any

import optuna

from catbench.base.seeds import random_stream
from catbench.models.base import Knobs, Range
from catbench.models.registry import Candidate

_RANDOM_TRIALS = 6
_MOST_ROUNDS, _MOST_WATCHED_ROUNDS = 600, 1500

optuna.logging.set_verbosity(optuna.logging.ERROR)


@dataclass(frozen=True)
class Trial:
    params: Knobs
    traced: bool  # Its model's path is followed, and settles one more knob.
    handle: Any


class Sampler:
    def __init__(
        self, candidate: Candidate, start: Knobs, loss: float, identity: tuple[object, ...], paths: bool
    ) -> None:
        """`start` holds the knobs that gave `loss`. Those that the candidate spells out stay fixed."""
        model, self._start, self._fixed = candidate.model, start, candidate.params
        self._traced = bool(
            paths and model.path and model.path.knob not in candidate.fixed and not start.get("patience")
        )
        settled = {*candidate.fixed, *([model.path.knob] if self._traced and model.path else [])}
        settled |= {name for name, span in model.space.items() if span.optional and name not in start}
        self._space = {name: _distribution(span) for name, span in model.space.items() if name not in settled}
        seed = int(random_stream(*identity).integers(2**31))
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS, multivariate=True)
        self._study = optuna.create_study(sampler=sampler)
        self._asked = 0
        known = {name: _within(start[name], model.space[name]) for name in self._space if name in start}
        distributions = {name: self._space[name] for name in known}
        self._study.add_trial(optuna.trial.create_trial(params=known, distributions=distributions, value=loss))
        if self._traced:
            self._study.enqueue_trial(known)

    def ask(self) -> Trial | None:
        """None if there is nothing left to try."""
        if not self._space and self._asked >= self._traced:
            return None
        self._asked += 1
        handle = self._study.ask(self._space)
        params = {
            name: value if isinstance(value, int) else float(f"{value:.3g}") for name, value in handle.params.items()
        }
        if "n_estimators" in self._start and "learning_rate" in params:
            params |= self._boosting_length(params["learning_rate"])
        return Trial(params | self._fixed, self._traced, handle)

    def tell(self, trial: Trial, loss: float | None) -> None:
        self._study.tell(trial.handle, loss, state=optuna.trial.TrialState.FAIL if loss is None else None)

    def _boosting_length(self, rate: float) -> Knobs:
        """Smaller steps need more rounds. Early stopping, or the path, then cuts off those that do not help."""
        if self._start["patience"]:
            return {"n_estimators": min(round(60 / rate), _MOST_WATCHED_ROUNDS), "patience": round(2 / rate)}
        rounds = self._start["n_estimators"] * self._start["learning_rate"] / rate
        return {"n_estimators": min(round(rounds * (2 if self._traced else 1)), _MOST_ROUNDS), "patience": 0}


def _distribution(span: Range) -> optuna.distributions.BaseDistribution:
    if isinstance(span.low, int) and isinstance(span.high, int):
        return optuna.distributions.IntDistribution(span.low, span.high, log=span.log)
    return optuna.distributions.FloatDistribution(span.low, span.high, log=span.log)


def _within(value: float, span: Range) -> float:
    return type(span.low)(min(max(value, span.low), span.high))
