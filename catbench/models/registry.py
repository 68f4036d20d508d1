"""Every model, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.imports import check_parameters, estimator_class, seeded
from catbench.base.specs import Spec, parse_spec
from catbench.models import boosting, distance, linear, network, trees
from catbench.models.base import Family, Knobs, Recipe, Shape

Preset = Literal["default", "library"]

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
GROUPS = {"all": list(MODELS), "paper": list(MODELS)[:8]}


@dataclass(frozen=True)
class Candidate:
    """A model with its settings. `label` names it in results."""

    label: str
    name: str
    preset: Preset = "default"
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def model(self) -> Family:
        return MODELS.get(self.name) or _imported(self.name)

    @property
    def native_levels(self) -> int:
        return self.model.native_levels if self.preset == "default" or self.model.library_is_native else 0

    def with_params(self, params: dict[str, Any]) -> "Candidate":
        return replace(self, params=self.params | params)

    def recipe(self, shape: Shape) -> tuple[Recipe, Knobs]:
        """Parameters that are not knobs of ours go straight to the estimator."""
        model = self.model
        if self.name not in MODELS:
            return model.build(shape, self.params), self.params
        knobs = model.knobs(shape) if self.preset == "default" else {}
        knobs |= {name: value for name, value in self.params.items() if name in knobs}
        recipe = model.build(shape, knobs) if self.preset == "default" else model.library(shape)
        if direct := {name: value for name, value in self.params.items() if name not in knobs}:
            main_estimator(recipe.estimator).set_params(**direct)
        return recipe, knobs | direct


def main_estimator(estimator: Any) -> Any:
    """The learner inside a pipeline or a calibrator."""
    if hasattr(estimator, "steps"):
        return estimator.steps[-1][1]
    return estimator.estimator if type(estimator).__name__ == "CalibratedClassifierCV" else estimator


def resolve_models(
    names: Sequence[str], params: str, classes: int, configured: Mapping[str, Mapping[str, Any]] | None = None
) -> list[Candidate]:
    """The checked models that a user's list stands for. `params` is the option of that name."""
    specs = [parse_spec(text, configured) for name in names for text in GROUPS.get(name.lower(), [name])]
    if not specs:
        raise CatbenchError("The list of models is empty. Name one, or pass --models all.")
    preset: Preset = "library" if params == "library" else "default"
    shape = Shape(rows=1000, width=1, filled=1, sparse=False, classes=classes, native=(), seed=0)
    return list({spec.label: resolve_model(spec, preset, shape) for spec in specs}.values())


def resolve_model(spec: Spec, preset: Preset, shape: Shape) -> Candidate:
    """Check a model's name and its parameters' names, without fitting."""
    candidate = Candidate(spec.label, spec.name, preset, spec.params)
    if spec.imported:
        found = estimator_class(spec.name, "predict")
        check_parameters(spec, found)
        if shape.classes and not hasattr(found, "predict_proba"):
            raise CatbenchError(f"{spec.name} gives no probabilities, and the target holds classes. Use a classifier.")
        if not shape.classes and hasattr(found, "predict_proba"):
            raise CatbenchError(f"{spec.name} is a classifier, and the target is a number. Use a regressor.")
    elif spec.name not in MODELS:
        raise unknown_name("model", spec.name, [*MODELS, *GROUPS])
    elif spec.params:
        recipe, knobs = replace(candidate, params={}).recipe(shape)
        accepted = [*knobs, *main_estimator(recipe.estimator).get_params(), *candidate.model.further_parameters]
        for name in spec.params:
            if name not in accepted:
                raise unknown_name(f"parameter of {spec.name} called", name, dict.fromkeys(accepted))
    return candidate


def _imported(path: str) -> Family:
    def build(shape: Shape, params: Knobs) -> Recipe:
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1} if path.startswith("catboost") else {}
        estimator = seeded(estimator_class(path, "predict"), quiet | params, shape.seed)
        tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
        return Recipe(estimator, sparse=shape.mostly_zeros and tags is not None and tags.input_tags.sparse)

    return Family(path, (path.partition(":")[0],), lambda shape: build(shape, {}), lambda shape: {}, build)
