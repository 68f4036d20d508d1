"""Every model, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Literal

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.imports import check_parameters, estimator_class, seeded
from catbench.base.specs import Spec, parse_spec
from catbench.models import boosting, distance, linear, network, trees
from catbench.models.base import Family, Knobs, Recipe, Shape, refusal
from catbench.models.parameters import fault_in, with_class_codes, with_standard_names

Preset = Literal["default", "library"]
Encoding = dict[str, Knobs]  # Parameters, by method.

MODELS = {
    model.name: model
    for model in (
        linear.RIDGE,
        linear.ENET,
        distance.KNN,
        distance.SVR,
        network.MLP,
        trees.FOREST,
        boosting.GBR,
        boosting.XGBOOST,
        boosting.LIGHTGBM,
        trees.TREE,
    )
}
GROUPS = {"all": list(MODELS), "paper": ["ridge", "enet", "knn", "svr", "mlp", "rf", "gbr", "xgboost"]}
_OPEN_KNOBS = ("max_depth", "max_features", "max_samples")  # The libraries take words or null for these too.


@dataclass(frozen=True)
class Candidate:
    """A model with its settings. `label` names it in results."""

    label: str
    name: str
    preset: Preset = "default"
    params: dict[str, Any] = field(default_factory=dict)
    encoding: Encoding = field(default_factory=dict)  # What `tune` found that this model wants of its encoder.

    @property
    def family(self) -> Family:
        return MODELS.get(self.name) or _imported(self.name)

    @property
    def native_levels(self) -> int:
        return self.family.native_levels if self.preset == "default" or self.family.library_is_native else 0

    @property
    def words(self) -> set[str]:
        """The names of its parameters, and those of their values that are names too."""
        return {*self.params, *(value for value in self.params.values() if isinstance(value, str))}

    @property
    def is_ours(self) -> bool:
        """Whether it is left to us how it is fitted."""
        return self.preset == "default" and self.name in MODELS

    @property
    def has_own_loss(self) -> bool:
        return not self.params.keys().isdisjoint(("objective", "criterion", "loss"))

    @property
    def has_own_length(self) -> bool:
        """Whether its parameters say how long to boost."""
        return not self.fixed.isdisjoint(("n_estimators", "patience"))

    def with_params(self, params: dict[str, Any], encoding: Encoding) -> Candidate:
        return replace(self, params=self.params | params, encoding=encoding)

    @property
    def fixed(self) -> set[str]:
        """The knobs that its parameters settle, which no search may change."""
        return {*self.params, *(knob for name, knob in self.family.rules.overrides.items() if name in self.params)}

    def recipe(self, shape: Shape, labels: Sequence[str] = (), trained: Sequence[str] = ()) -> tuple[Recipe, Knobs]:
        """Parameters that are not knobs of ours go straight to the estimator. `trained` are the classes it will see."""
        params = with_class_codes(self.params, labels, trained)
        if self.name not in MODELS:
            return self.family.build(shape, params), self.params
        recipe, knobs = self.bare_recipe(shape)
        main_estimator(recipe.estimator).set_params(**{name: params[name] for name in params if name not in knobs})
        return recipe, {name: value for name, value in knobs.items() if name not in self.fixed} | self.params

    def bare_recipe(self, shape: Shape) -> tuple[Recipe, Knobs]:
        """With our knobs set, and none of the estimator's other parameters."""
        family, shape = self.family, replace(shape, given=self.params)
        if self.preset == "library":
            return family.library(shape), {}
        knobs = family.knobs(shape)
        knobs |= {name: value for name, value in self.params.items() if name in knobs}
        return family.build(shape, knobs), knobs


def main_estimator(estimator: Any) -> Any:
    """The learner inside a pipeline or a calibrator."""
    if hasattr(estimator, "steps"):
        return estimator.steps[-1][1]
    return estimator.estimator if type(estimator).__name__ == "CalibratedClassifierCV" else estimator


def resolve_models(
    names: Sequence[str], params: str, classes: Sequence[str], configured: Mapping[str, Mapping[str, Any]] | None = None
) -> list[Candidate]:
    """The checked models that a user's list stands for. `params` is the option of that name."""
    specs = [parse_spec(text, configured) for name in names for text in GROUPS.get(name.lower(), [name])]
    if not specs:
        raise CatbenchError("The list of models is empty. Name one, or pass --models all.")
    preset: Preset = "library" if params == "library" else "default"
    return list({spec.label: resolve_model(spec, preset, classes) for spec in specs}.values())


def resolve_model(spec: Spec, preset: Preset, classes: Sequence[str]) -> Candidate:
    """Check a model's name and its parameters, without fitting."""
    candidate = Candidate(spec.label, spec.name, preset, spec.params)
    with_class_codes(spec.params, classes, classes)
    if spec.imported:
        found = estimator_class(spec.name, "predict")
        check_parameters(spec, found)
        if classes and not hasattr(found, "predict_proba"):
            raise CatbenchError(f"{spec.name} gives no probabilities, and the target holds classes. Use a classifier.")
        if not classes and hasattr(found, "predict_proba"):
            raise CatbenchError(f"{spec.name} is a classifier, and the target is a number. Use a regressor.")
    elif spec.name not in MODELS:
        raise unknown_name("model", spec.name, [*MODELS, *GROUPS])
    elif spec.params:
        candidate = replace(candidate, params=with_standard_names(spec.params, candidate.family.rules))
        _check_parameters(candidate, classes)
    return candidate


def _check_parameters(candidate: Candidate, classes: Sequence[str]) -> None:
    """On a made-up table. What a model takes must not depend on the table's size."""
    rules, given = candidate.family.rules, candidate.params
    shape = Shape(rows=1000, width=1, filled=1, sparse=False, classes=len(classes), native=(), seed=0, given=given)
    if rules.check:
        rules.check(shape)
    if "class_weight" in given and not classes:
        raise refusal("class_weight", given["class_weight"], "the target is a number")
    if candidate.preset == "default":
        _check_knobs(given, candidate.family.knobs(replace(shape, given={})))
    try:
        recipe, knobs = candidate.bare_recipe(shape)
    except (TypeError, ArithmeticError) as error:
        raise CatbenchError(f"Cannot use {candidate.label}: {error}. Check its parameters' values.") from None
    accepted = [*knobs, *main_estimator(recipe.estimator).get_params(), *rules.further]
    for name in given:
        if name not in accepted:
            raise unknown_name(f"parameter of {candidate.name} called", name, dict.fromkeys(accepted))
    if fault := fault_in(main_estimator(candidate.recipe(shape, classes, classes)[0].estimator)):
        raise CatbenchError(f"Cannot use {candidate.label}. {fault}")


def _check_knobs(given: Knobs, defaults: Knobs) -> None:
    for name in given.keys() & defaults.keys():
        value = given[name]
        if isinstance(defaults[name], bool) and value not in (True, False):
            raise refusal(name, value, "it is true or false")
        if name not in _OPEN_KNOBS and not (isinstance(value, int | float) and value >= 0):
            raise refusal(name, value, "it is a number, 0 or more")


def _imported(path: str) -> Family:
    def build(shape: Shape, params: Knobs) -> Recipe:
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1} if path.startswith("catboost") else {}
        estimator = seeded(estimator_class(path, "predict"), quiet | params, shape.seed)
        tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
        sparse = shape.mostly_zeros and tags is not None and tags.input_tags.sparse
        return Recipe(estimator, sparse, takes_weights="sample_weight" in signature(estimator.fit).parameters)

    return Family(path, (path.partition(":")[0],), lambda shape: build(shape, {}), lambda shape: {}, build)
