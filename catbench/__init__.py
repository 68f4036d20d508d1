"""Find which categorical encoding and model work best on a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from catbench.base.errors import CatbenchError as CatbenchError
    from catbench.base.results import Result as Result
    from catbench.base.settings import Settings as Settings
    from catbench.commands.cardinality.run import cardinality as cardinality
    from catbench.commands.category_encoder import CategoryEncoder as CategoryEncoder
    from catbench.commands.compare.run import compare as compare
    from catbench.commands.encode.run import encode as encode
    from catbench.commands.ensemble import ensemble as ensemble
    from catbench.commands.estimators import Classifier as Classifier
    from catbench.commands.estimators import Regressor as Regressor
    from catbench.commands.evaluate import evaluate as evaluate
    from catbench.commands.explain.run import explain as explain
    from catbench.commands.inspect import inspect as inspect
    from catbench.commands.model import Model as Model
    from catbench.commands.model import load as load
    from catbench.commands.predict.run import predict as predict
    from catbench.commands.report import write_report as write_report
    from catbench.commands.submit_format.run import submit_format as submit_format
    from catbench.commands.suite.run import suite as suite
    from catbench.commands.train.run import train as train
    from catbench.commands.tune import tune as tune

# Loaded on first use, so that `catbench --help` imports no numeric library.
_HOMES = {
    "submit_format": "catbench.commands.submit_format.run",
    "evaluate": "catbench.commands.evaluate",
    "explain": "catbench.commands.explain.run",
    "predict": "catbench.commands.predict.run",
    "load": "catbench.commands.model",
    "Model": "catbench.commands.model",
    "train": "catbench.commands.train.run",
    "ensemble": "catbench.commands.ensemble",
    "tune": "catbench.commands.tune",
    "Result": "catbench.base.results",
    "compare": "catbench.commands.compare.run",
    "suite": "catbench.commands.suite.run",
    "CatbenchError": "catbench.base.errors",
    "CategoryEncoder": "catbench.commands.category_encoder",
    "Classifier": "catbench.commands.estimators",
    "Regressor": "catbench.commands.estimators",
    "encode": "catbench.commands.encode.run",
    "inspect": "catbench.commands.inspect",
    "Settings": "catbench.base.settings",
    "cardinality": "catbench.commands.cardinality.run",
    "write_report": "catbench.commands.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
