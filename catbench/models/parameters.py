"""Check a user's parameters before any fitting, and put them in the terms that the estimator is fitted in."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from catbench.base.errors import CatbenchError, unknown_name
from catbench.models.base import Knobs, ParameterRules, refusal


def with_standard_names(params: Knobs, rules: ParameterRules) -> Knobs:
    """So that an alias replaces our default, and does not stand beside it."""
    spelled: dict[str, str] = {}
    for name in params:
        if (other := spelled.setdefault(rules.standard_name(name), name)) != name:
            raise CatbenchError(f"{other} and {name} are one parameter. Give only one of them.")
    for name, knob in rules.overrides.items():
        if name in spelled and knob in spelled:
            raise CatbenchError(f"{name} and {knob} set the same thing. Give only one of them.")
    return {standard: params[name] for standard, name in spelled.items()}


def fault_in(estimator: Any) -> str | None:
    """What scikit-learn would say of the estimator's parameters when fitting it."""
    try:
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
    except ValueError as error:
        return str(error)
    return None


def with_class_codes(params: Knobs, labels: Sequence[str], trained: Sequence[str]) -> Knobs:
    """Users key `class_weight` by label. The estimator sees each class as its place in `trained`."""
    if not isinstance(weights := params.get("class_weight"), dict):
        return params
    by_label = {_label(key, labels): weight for key, weight in weights.items()}
    if not all(isinstance(weight, int | float) and weight >= 0 for weight in by_label.values()):
        raise refusal("class_weight", weights, "each weight must be a number, 0 or more")
    return params | {"class_weight": {code: by_label.get(label, 1) for code, label in enumerate(trained)}}


def _label(key: object, labels: Sequence[str]) -> str:
    if str(key) in labels:
        return str(key)
    for label in labels:
        with suppress(ValueError):
            if label.casefold() == str(key).casefold() or float(label) == float(str(key)):
                return label
    raise unknown_name("class for class_weight called", str(key), labels)
