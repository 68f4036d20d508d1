"""A fitted model or ensemble, as Python users hold it."""

import warnings
from collections.abc import Collection
from typing import Any

from catbench.files import PathText, check_outputs
from catbench.results import Result
from catbench.settings import Table
from catbench.storage.saved import SavedModel, load_model, save


class Model:
    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved

    @property
    def result(self) -> Result:
        """How it scored on held-out rows, before it was fitted on all of them."""
        return self.saved.result

    def predict(self, data: Table, proba: bool = False, **options: Any) -> Any:
        """A DataFrame of the id column, if any, and the predictions. Shifts since training become warnings."""
        from catbench.prediction.run import predict

        predictions = predict(self, data, proba=proba, **options)
        for shift in predictions.shifts:
            warnings.warn(shift.message, stacklevel=2)
        return predictions.table

    def evaluate(self, data: Table, **options: Any) -> Result:
        """Score fresh labelled rows. `options` include the gates: baseline, tolerance and threshold."""
        from catbench.prediction.evaluation import evaluate

        return evaluate(self, data, **options)

    def save(self, path: PathText) -> None:
        check_outputs([path], [self.result.settings.get("data")])
        save(self.saved, path)

    def __repr__(self) -> str:
        members = ", ".join(f"{member.method} + {member.model}" for member in self.saved.members)
        return f"<catbench.Model of {self.result.dataset.target}: {members}>"


def load(path: PathText, allow_import: str | Collection[str] = ()) -> Model:
    """Open a .catbench file. `allow_import` names the packages that its imported estimators may load."""
    return Model(load_model(path, allow_import))


def as_model(model: Model | PathText, allow_import: str | Collection[str]) -> Model:
    return model if isinstance(model, Model) else load(model, allow_import)
