"""Which rule turns a model's predictions into labels, and what users are told about it."""

from numbers import Real

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.base.results import Shift
from catbench.models.decisions import Cutoff, Rule
from catbench.models.objective import positive_by_default
from catbench.storage.saved import SavedModel

# A batch gets one label by chance unless it has this many rows, and its probabilities expect this many others.
_FEWEST_ROWS, _FEWEST_OTHERS = 20, 3
_NEARLY_NONE = 0.1  # Of the other labels that are expected.


def chosen_rule(model: SavedModel, cutoff: float | None) -> Rule | None:
    if cutoff is None:
        return model.rule
    target, classes, positive = model.schema.target, model.schema.classes, model.objective.positive
    assert target
    if not classes:
        raise CatbenchError(f"--cutoff is for classes, and {target.name} is a number. Leave it out.")
    if positive is None and len(classes) == 2:  # Older files do not name it.
        positive = positive_by_default(target, float(model.profile.constant[1]))
    if positive is None:
        raise CatbenchError(
            f"--cutoff needs a positive class, and {target.name} has {len(classes)} classes. "
            "Train with --positive LABEL, or use --proba."
        )
    return cutoff_at(positive, cutoff)


def cutoff_at(positive: int, probability: object) -> Cutoff:
    if not (isinstance(probability, Real) and 0 <= float(probability) <= 1):
        raise CatbenchError(f"--cutoff is a probability from 0 to 1, such as 0.3, not {probability!r}.")
    return Cutoff(positive, float(probability))


def labels_by(rule: Rule | None, predictions: np.ndarray) -> np.ndarray:
    return rule.labels(predictions) if rule else predictions.argmax(axis=1)


def rule_notice(model: SavedModel) -> list[str]:
    if not isinstance(rule := model.rule, Cutoff):
        return []
    metric, classes = model.objective.metric, model.schema.classes
    rare = classes[model.profile.constant.argmin()]
    reason = metric.title if metric.on_labels else f"F1 for {rare}, which is rare and seldom the likeliest"
    return [
        f"A row is labelled {classes[rule.positive]} from a probability of {rule.probability:g}. On held-out rows "
        f"that gave the best {reason}. predict --cutoff P changes it."
    ]


class OneLabel:
    """Notices when nearly every row gets the same class, although the probabilities expect others."""

    def __init__(self, model: SavedModel) -> None:
        self._target, self._classes = model.result.dataset.target, model.schema.classes
        self._given, self._expected = np.zeros(len(self._classes), int), np.zeros(len(self._classes))

    def add(self, predictions: np.ndarray, labels: np.ndarray | None) -> None:
        if self._classes and labels is not None:
            self._given += np.bincount(labels, minlength=len(self._classes))
            self._expected += predictions.sum(axis=0)

    def shifts(self) -> list[Shift]:
        if (rows := int(self._given.sum())) < _FEWEST_ROWS:
            return []
        usual = self._given.argmax()
        count, expected = int(self._given[usual]), float(rows - self._expected[usual])
        if expected < _FEWEST_OTHERS or rows - count > _NEARLY_NONE * expected:
            return []
        remedy = "set --cutoff" if len(self._classes) == 2 else "train with --metric balanced-accuracy"
        message = (
            f"{count:,} of {rows:,} rows are labelled {self._classes[usual]}, though about {expected:,.0f} will be "
            f"something else. Rank the rows with --proba, or {remedy}."
        )
        return [Shift(what="labels", column=self._target, before=None, now=count / rows, message=message)]
