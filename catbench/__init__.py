"""Find which categorical encoding and model work best on a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from catbench.comparison import compare as compare
    from catbench.encoders.adapter import CategoryEncoder as CategoryEncoder
    from catbench.encoding.run import encode as encode
    from catbench.ensembling.run import ensemble as ensemble
    from catbench.errors import CatbenchError as CatbenchError
    from catbench.inspection.run import inspect as inspect
    from catbench.prediction.evaluation import evaluate as evaluate
    from catbench.prediction.run import predict as predict
    from catbench.prediction.submission import submit_format as submit_format
    from catbench.reporting import write_report as write_report
    from catbench.results import Result as Result
    from catbench.settings import Settings as Settings
    from catbench.studies.running import cardinality as cardinality
    from catbench.trained import Model as Model
    from catbench.trained import load as load
    from catbench.training import train as train
    from catbench.tuning.tuner import tune as tune

# Loaded on first use, so that `catbench --help` imports no numeric library.
_HOMES = {
    "submit_format": "catbench.prediction.submission",
    "evaluate": "catbench.prediction.evaluation",
    "predict": "catbench.prediction.run",
    "load": "catbench.trained",
    "Model": "catbench.trained",
    "train": "catbench.training",
    "ensemble": "catbench.ensembling.run",
    "tune": "catbench.tuning.tuner",
    "Result": "catbench.results",
    "compare": "catbench.comparison",
    "CatbenchError": "catbench.errors",
    "CategoryEncoder": "catbench.encoders.adapter",
    "encode": "catbench.encoding.run",
    "inspect": "catbench.inspection.run",
    "Settings": "catbench.settings",
    "cardinality": "catbench.studies.running",
    "write_report": "catbench.reporting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
