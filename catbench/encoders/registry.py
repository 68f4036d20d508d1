"""Every method, by name."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.specs import Range, Spec, parse_spec, split_specs
from catbench.encoders import crosses, effects, imported, sorted_bits, target, unsupervised, words
from catbench.encoders.base import Method

AUTO, CROSS = "auto", "cross"

# Pooling rare levels, which any method can do, helps those that would give each of them a code of its own.
_POOLING = {"min_count": Range(1, 30, unset=1)}

METHODS = {
    method.name: method
    for method in (
        Method("ohe", "One indicator column per level, held sparse.", unsupervised.one_hot, space=_POOLING),
        Method(
            "ohe-dense", "One indicator column per level, held dense.", unsupervised.one_hot, dense=True, space=_POOLING
        ),
        Method("dbe", "Levels in a random order, written in binary.", unsupervised.dense_binary, space=_POOLING),
        Method(
            "dbe-sorted",
            "Levels in order of their effect on the target, written in binary.",
            sorted_bits.sorted_dense_binary,
            needs_target=True,
            looks_across=True,
            space=_POOLING,
        ),
        Method("binary", "Sorted levels 1..n in binary; all zeros means unseen.", unsupervised.binary, space=_POOLING),
        Method("numeric", "The level's place in sorted order.", unsupervised.numeric, space=_POOLING),
        Method("native", "The model's own categorical splits.", unsupervised.native, space=_POOLING),
        Method("rule", "numeric under 1,000 levels, else binary.", unsupervised.rule, space=_POOLING),
        Method(
            "target",
            "Shrunk, cross-fitted mean of the target.",
            target.target_mean,
            needs_target=True,
            space={"smoothing": Range(0.5, 100.0, unset=7.0)},
        ),
        Method(
            "cluster",
            "Levels grouped by their target means, then one-hot.",
            target.cluster,
            needs_target=True,
            space={"groups": Range(3, 32, unset=8)},
        ),
        Method(
            "effect",
            "The level's effect, other columns held equal.",
            effects.effect,
            needs_target=True,
            looks_across=True,
        ),
        Method("count", "The level's share of training rows.", unsupervised.count),
        Method(
            "hash",
            "A fixed number of hashed indicator columns.",
            unsupervised.hashed,
            space={"buckets": Range(8, 256, unset=32)},
        ),
        Method("drop", "Nothing: shows whether the categories matter at all.", unsupervised.drop),
        Method("words", "Indicators for the words that levels share.", words.shared_words),
        Method(
            CROSS,
            "What a pair of values adds, for columns that say more together than apart.",
            crosses.cross,
            space={"pairs": Range(3, 72, unset=crosses.MOST_PAIRS)},
            needs_target=True,
            looks_across=True,
        ),
    )
}
# `words` says nothing about levels that share no text, nor `cross` about a column alone, so they are parts to join to
# others and not contenders. `ohe-dense` holds the same numbers as `ohe`, and `dbe-sorted` those of `effect`.
ALL_METHODS = [name for name in METHODS if name not in ("words", CROSS, "ohe-dense", "effect")]


@dataclass(frozen=True)
class Step:
    """A method with its parameters checked."""

    method: Method
    params: dict[str, Any]
    min_count: int | None = None

    @property
    def open_space(self) -> dict[str, Range]:
        """What the user has left for `tune` to set."""
        given = {*self.params, *(["min_count"] if self.min_count else [])}
        return {name: span for name, span in self.method.space.items() if name not in given}


def resolve_methods(names: Sequence[str], configured: Mapping[str, Mapping[str, Any]] | None = None) -> list[str]:
    """The checked labels that a user's list stands for."""
    written = (name.strip() if ":" in name or "(" in name else name.strip().lower() for name in names)
    labels = list(dict.fromkeys(label for name in written for label in (ALL_METHODS if name == "all" else [name])))
    if not labels:
        raise CatbenchError("The list of methods is empty. Name one, or pass --methods all.")
    for label in labels:
        if label != AUTO:
            resolve_method(label, configured)
    return labels


def resolve_method(text: str, configured: Mapping[str, Mapping[str, Any]] | None = None) -> list[Step]:
    """The steps of a method. `target+count` has two, whose columns stand side by side."""
    steps = [_step(parse_spec(part, configured)) for part in split_specs(text, "+")]
    if not steps:
        raise unknown_name("method", text, [*METHODS, AUTO])
    # Nobody who asks for the pairs means to lose the columns themselves.
    return [Step(METHODS["effect"], {}), *steps] if [step.method.name for step in steps] == [CROSS] else steps


def _step(spec: Spec) -> Step:
    params = dict(spec.params)
    min_count = params.pop("min_count", None)
    if min_count is not None:
        _check_number(spec, "min_count", min_count, whole=True)
    if spec.imported:
        return Step(imported.imported_method(replace(spec, params=params)), {}, min_count)
    if spec.name == AUTO:
        raise CatbenchError("auto stands alone: it takes no parameters and joins no other method. Write just auto.")
    if spec.name not in METHODS:
        raise unknown_name("method", spec.name, [*METHODS, AUTO])
    method = METHODS[spec.name]
    accepted = dict(list(inspect.signature(method.fit).parameters.items())[1:])
    for name, value in params.items():
        if name not in accepted:
            raise unknown_name(f"parameter of {spec.name} called", name, [*accepted, "min_count"])
        _check_number(spec, name, value, whole=isinstance(accepted[name].default, int))
    return Step(method, params, min_count)


def _check_number(spec: Spec, name: str, value: Any, whole: bool) -> None:
    if type(value) not in ((int,) if whole else (int, float)) or not whole <= value <= 1_000_000:
        wanted = "a whole number from 1" if whole else "a number from 0"
        raise CatbenchError(f"{name} of {spec.name} must be {wanted} to 1,000,000, not {value!r}.")
