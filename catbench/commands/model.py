"""A fitted model or ensemble, as Python users hold it."""

import warnings
from collections.abc import Collection
from typing import Any, Unpack

from catbench.base.files import PathText, check_kind, check_outputs
from catbench.base.options import EvaluateOptions, PredictOptions, ReadingOptions, with_keywords
from catbench.base.results import Result
from catbench.base.settings import Data
from catbench.base.text import printable
from catbench.commands.evaluate import evaluate
from catbench.commands.explain.run import explain
from catbench.commands.predict.run import predict
from catbench.report.explanation import Explanation
from catbench.report.model_card import model_card
from catbench.storage.saved import SavedModel, load_model, save


class Model:
    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved

    @property
    def result(self) -> Result:
        """How it scored on held-out rows, before it was fitted on all of them."""
        return self.saved.result

    @with_keywords
    def predict(
        self,
        data: Data,
        proba: bool = False,
        *,
        interval: float | None = None,
        cutoff: float | None = None,
        reasons: int | None = None,
        **options: Unpack[PredictOptions],
    ) -> Any:
        """The id, if any, and the predictions: a DataFrame, or a dict for one row given as a dict.

        Shifts since training become warnings.
        """
        predictions = predict(self, data, proba=proba, interval=interval, cutoff=cutoff, reasons=reasons, **options)
        for shift in predictions.shifts:
            warnings.warn(printable(shift.message), stacklevel=2)
        return predictions.table

    @with_keywords
    def evaluate(self, data: Data, **options: Unpack[EvaluateOptions]) -> Result:
        """Score fresh labelled rows. `options` include the gates: baseline, tolerance and threshold."""
        return evaluate(self, data, **options)

    @with_keywords
    def explain(self, data: Data, output: PathText | None = None, **options: Unpack[ReadingOptions]) -> Explanation:
        """What it relies on and, if `data` has the target, where it errs. `output` is a page, or a .json file."""
        return explain(self, data, output=output, **options)

    def save(self, path: PathText) -> None:
        check_outputs([path], [self.result.settings.get("data")])
        check_kind("saved model", path)
        save(self.saved, path)

    def _repr_html_(self) -> str:
        return model_card(self.saved)._repr_html_()

    def __repr__(self) -> str:
        members = ", ".join(f"{member.method} + {member.model}" for member in self.saved.pipelines)
        return f"<catbench.Model of {self.result.dataset.target}: {members}>"


def load(path: PathText, allow_import: str | Collection[str] = ()) -> Model:
    """Open a .catbench file. `allow_import` names the packages that its imported estimators may load."""
    return Model(load_model(path, allow_import))
