"""The metrics, and what the rest of catbench needs to know about each.

To add one, write its function in `losses` and give it a line in `METRICS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from catbench.base import losses
from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.imported_metric import ImportedMetric
from catbench.base.settings import Task
from catbench.base.specs import parse_spec
from catbench.base.text import counted

Statistic = Literal["mean", "log mean", "quantile", "probabilities"]
Targets = Literal["any", "non-negative", "positive", "non-zero", "whole"]

_REFUSED: dict[Targets, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "non-negative": ("negative", lambda truth: truth < 0),
    "positive": ("zero or negative", lambda truth: truth <= 0),
    "non-zero": ("zero", lambda truth: truth == 0),
    "whole": ("fractional", lambda truth: truth % 1 != 0),
}


@dataclass(frozen=True)
class Metric:
    """Predictions are values for regression, and rows × classes probabilities for classification.

    A metric on labels also takes ready labels, one per row: places among the classes, or whole numbers.
    """

    name: str  # As `--metric` takes it.
    title: str  # Equal titles mean the same metric.
    task: Task | None  # None if it suits both.
    by_row: Callable[..., np.ndarray] | None  # One of `losses`. Without it, `function` scores.
    rewards: Statistic = "mean"  # What the best prediction is, given a row's features.
    power: float = 0.0  # Of the deviance under which it rewards the mean: 0 is squared error, 1 Poisson, 2 gamma.
    quantile: float = 0.5  # The one that it rewards.
    relative: bool = False  # An error counts as a share of the target.
    targets: Targets = "any"
    needs_spread: bool = False  # It says nothing of rows that all have the same target.
    on_labels: bool = False
    likeliest_is_best: bool = False  # Of a metric on labels: no decision rule can beat the likeliest class.
    higher_is_better: bool = False
    perfect: float = 1.0  # The highest score, if higher is better.
    uses_positive: bool = False
    positive: int | None = None  # A place among the classes. None averages over them.
    params: Mapping[str, float] = field(default_factory=dict)  # What brackets after the name can set.
    with_params: Callable[..., Metric] | None = None
    function: Callable[[np.ndarray, np.ndarray, np.ndarray | None], float] | None = None

    @property
    def loss_title(self) -> str:
        return f"{self.perfect:g} − {self.title}" if self.higher_is_better else self.title

    @property
    def never_negative(self) -> bool:
        """Whether predictions below zero are clipped."""
        return self.targets in ("non-negative", "positive")

    def suits(self, task: Task | None) -> bool:
        return self.task in (None, task)

    def loss(self, score: float) -> float:
        """Lower is better and zero is perfect. Relative differences are shares of this."""
        return self.perfect - score if self.higher_is_better else score

    def score(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
        if self.function:
            return self.function(truth, self._taken(predicted), weights)
        return self.loss(float(np.average(self.row_losses(truth, predicted, weights), weights=weights)))

    def loss_of(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
        return self.loss(self.score(truth, predicted, weights))

    def row_losses(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Their weighted mean is the loss, and their spread gives its standard error. It needs `by_row`."""
        assert self.by_row
        params = {**self.params, "positive": self.positive} if self.uses_positive else self.params
        return self.by_row(truth, self._taken(predicted), row_shares(len(truth), weights), **params)

    def best_constant(self, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
        """For numbers: the statistic that it rewards."""
        if self.rewards == "log mean":
            return float(np.expm1(np.average(np.log1p(truth), weights=weights)))
        if self.rewards != "quantile":
            return float(np.average(truth, weights=weights))
        if self.relative and self.targets == "non-zero":
            weights = row_shares(len(truth), weights) / np.abs(truth)
        method: Any = "averaged_inverted_cdf" if weights is None else "inverted_cdf"
        return float(np.quantile(truth, self.quantile, weights=weights, method=method))

    def refused_targets(self, truth: np.ndarray) -> str | None:
        """Such as "3 negative values", if it cannot score them all."""
        if self.targets == "any":
            return None
        kind, refused = _REFUSED[self.targets]
        return counted(count, f"{kind} value") if (count := int(np.count_nonzero(refused(truth)))) else None

    def _taken(self, predicted: np.ndarray) -> np.ndarray:
        if not self.on_labels:
            return predicted
        return predicted.argmax(axis=1) if predicted.ndim == 2 else np.rint(predicted).astype(np.int64)


def row_shares(rows: int, weights: np.ndarray | None) -> np.ndarray:
    return np.full(rows, 1 / rows) if weights is None else weights / weights.sum()


def _tweedie(power: float = 1.5) -> Metric:
    if not 1 <= power <= 3:
        raise CatbenchError("The power of tweedie runs from 1 (Poisson) through 2 (gamma) to 3. For 0, use rmse.")
    title = {1.0: "Poisson deviance", 2.0: "gamma deviance"}.get(power, f"Tweedie deviance (power {power:g})")
    metric = Metric("tweedie", title, "regression", losses.deviance, params={"power": power}, with_params=_tweedie)
    return replace(metric, power=power, targets="non-negative" if power < 2 else "positive")


def _pinball(q: float = 0.5) -> Metric:
    if not 0 < q < 1:
        raise CatbenchError("The q of pinball is a quantile, between 0 and 1: pinball(q=0.9).")
    title = f"pinball loss (q {q:g})"
    return Metric(
        "pinball", title, "regression", losses.pinball, "quantile", quantile=q, params={"q": q}, with_params=_pinball
    )


_of_numbers = partial(Metric, task="regression")
_of_shares = partial(_of_numbers, rewards="quantile", relative=True)
_of_chances = partial(Metric, task="classification", rewards="probabilities")
_of_ranks = partial(_of_chances, higher_is_better=True, needs_spread=True)
_of_labels = partial(_of_chances, higher_is_better=True, on_labels=True)

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        _of_numbers("rmsle", "RMSLE", by_row=losses.root_squared_log_error, rewards="log mean", targets="non-negative"),
        _of_numbers("rmse", "RMSE", by_row=losses.root_squared_error),
        _of_numbers("mae", "MAE", by_row=losses.absolute_error, rewards="quantile"),
        _of_numbers("r2", "R²", by_row=losses.unexplained, higher_is_better=True, needs_spread=True),
        replace(_tweedie(1), name="poisson", with_params=None),
        _tweedie(),
        _of_shares("mape", "MAPE", by_row=losses.relative_error, targets="non-zero"),
        _of_shares("smape", "SMAPE", by_row=losses.symmetric_relative_error),
        _pinball(),
        _of_chances("logloss", "log loss", by_row=losses.log_loss),
        _of_chances("brier", "Brier score", by_row=losses.brier),
        _of_ranks("auc", "AUC", by_row=losses.misranked),
        _of_ranks("pr-auc", "PR AUC", by_row=losses.imprecision, uses_positive=True),
        _of_labels("accuracy", "accuracy", by_row=losses.wrong_labels, likeliest_is_best=True),
        _of_labels("balanced-accuracy", "balanced accuracy", by_row=losses.missed_per_class),
        _of_labels("f1", "F1", by_row=losses.f1_shortfall, uses_positive=True),
        _of_labels("mcc", "MCC", by_row=losses.uncorrelated, needs_spread=True),
        _of_labels(
            "kappa", "kappa", by_row=losses.disagreement, task=None, rewards="mean", targets="whole", needs_spread=True
        ),
    )
}


@cache
def metric_named(label: str, positive: int | None = None, imported: ImportedMetric | None = None) -> Metric:
    """`imported` describes the function that `label` names, if it is the user's own. Nothing is imported here."""
    spec = parse_spec(label)
    if imported and spec.imported:
        return Metric(
            spec.label,
            spec.label,
            None,
            None,
            on_labels=imported.on_labels,
            higher_is_better=imported.higher_is_better,
            perfect=imported.perfect,
            uses_positive=True,
            positive=positive,
            function=partial(imported.score, spec, positive),
        )
    if (metric := METRICS.get(spec.name)) is None:
        raise unknown_name("metric", spec.name, METRICS)
    for name, value in spec.params.items():
        if not metric.with_params:
            raise CatbenchError(f"The metric {spec.name} takes no parameters. Leave out the brackets.")
        if name not in metric.params:
            raise unknown_name(f"parameter of {spec.name} called", name, metric.params)
        if type(value) not in (int, float):
            raise CatbenchError(f"The {name} of {spec.name} must be a number, not {value!r}.")
    metric = metric.with_params(**spec.params) if metric.with_params else metric
    return replace(metric, name=spec.label, positive=positive)
