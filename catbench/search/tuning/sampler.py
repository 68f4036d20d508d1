"""Proposes one pipeline's next parameters: first settings known to be good, then Optuna's. It repeats exactly."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import optuna

from catbench.base.seeds import random_stream
from catbench.base.specs import Range
from catbench.models.base import Knobs
from catbench.models.registry import Candidate, Encoding

_RANDOM_TRIALS = 6
_MOST_ROUNDS, _MOST_WATCHED_ROUNDS = 600, 1500
_WATCHED_LENGTH = 60  # Rounds times the learning rate.
_FEW_ROUNDS = 60  # Boosting that stops sooner, or has no rows to watch, is short of evidence. Small trees go first.
_TRACED_LENGTH = 2  # Times the default's, so that the best length lies on the path.

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Proposal(NamedTuple):
    params: Knobs
    encoding: Encoding
    traced: bool  # Its model's path is followed, and settles one more knob.
    handle: Any


class Sampler:
    def __init__(
        self,
        candidate: Candidate,
        encoder: Mapping[tuple[str, str], Range],
        start: Knobs,
        loss: float,
        identity: tuple[object, ...],
        paths: bool,
    ) -> None:
        """`start` holds the knobs that gave `loss`, and `encoder` each open parameter by its method and name."""
        family, self._start, self._fixed = candidate.family, start, candidate.params
        self._traced = bool(
            paths and family.path and family.path.knob not in candidate.fixed and not start.get("patience")
        )
        settled = {*candidate.fixed, *([family.path.knob] if self._traced and family.path else [])}
        self._spans = {
            name: span
            for name, span in family.space.items()
            if name not in settled and (name in start or span.unset is not None)
        } | {".".join(key): span for key, span in encoder.items()}
        self._space = {name: _distribution(span) for name, span in self._spans.items()}
        seed = int(random_stream(*identity).integers(2**31))
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS, multivariate=True)
        self._study = optuna.create_study(sampler=sampler)
        self._asked = 0
        known = {name: span.nearest(start.get(name, span.unset or 0)) for name, span in self._spans.items()}
        self._study.add_trial(optuna.trial.create_trial(params=_plain(known), distributions=self._space, value=loss))
        starts = [known | {name: good[name] for name in good if name in known} for good in family.starts]
        if "n_estimators" in start and family.path and start.get("stopped_at", 0) < _FEW_ROUNDS:
            starts.reverse()
        for params in [params for params in starts if params != known] or ([known] if self._traced else []):
            self._study.enqueue_trial(_plain(params))

    def ask(self) -> Proposal | None:
        """None if there is nothing left to try."""
        if not self._space and self._asked >= self._traced:
            return None
        self._asked += 1
        handle, params, encoding = self._study.ask(self._space), Knobs(), Encoding()
        for key, drawn in handle.params.items():
            method, _, name = key.rpartition(".")
            if (value := self._spans[key].nearest(drawn)) != self._spans[key].unset:
                (encoding.setdefault(method, {}) if method else params)[name] = value
        if "n_estimators" in self._start and "learning_rate" in params:
            params |= self._boosting_length(params["learning_rate"])
        return Proposal(params | self._fixed, encoding, self._traced, handle)

    def tell(self, proposal: Proposal, loss: float | None) -> None:
        self._study.tell(proposal.handle, loss, state=optuna.trial.TrialState.FAIL if loss is None else None)

    def _boosting_length(self, rate: float) -> Knobs:
        """Smaller steps need more rounds. Early stopping, or the path, then cuts off those that do not help."""
        if self._start["patience"]:
            rounds = min(round(_WATCHED_LENGTH / rate), _MOST_WATCHED_ROUNDS)
            patience = self._start["patience"] * self._start["learning_rate"] / rate
            return {"n_estimators": rounds, "patience": max(round(patience), 1)}
        rounds = self._start["n_estimators"] * self._start["learning_rate"] / rate
        return {
            "n_estimators": min(round(rounds * (_TRACED_LENGTH if self._traced else 1)), _MOST_ROUNDS),
            "patience": 0,
        }


def _plain(params: Knobs) -> Knobs:
    return {name: int(value) if isinstance(value, bool) else value for name, value in params.items()}


def _distribution(span: Range) -> optuna.distributions.BaseDistribution:
    if isinstance(span.low, int) and isinstance(span.high, int):
        return optuna.distributions.IntDistribution(int(span.low), int(span.high), log=span.log)
    return optuna.distributions.FloatDistribution(span.low, span.high, log=span.log)
