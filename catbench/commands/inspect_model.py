"""`inspect`, for a saved model."""

from pathlib import Path

from catbench.base.errors import CatbenchError
from catbench.base.file_kinds import kind_of
from catbench.io.reader import is_path
from catbench.report.model_card import ModelCard, model_card
from catbench.storage.saved import SavedModel, read_only


def inspect_model(source: object, write_config: bool) -> ModelCard | None:
    """None unless `source` is a `catbench.Model` or its file. Nothing that a file names is imported."""
    is_file = is_path(source) and _is_saved(Path(source))
    saved = read_only(str(source), SavedModel) if is_file else getattr(source, "saved", None)
    if not isinstance(saved, SavedModel):
        return None
    if write_config:
        raise CatbenchError("--write-config saves how a table is read, and this is a model. Inspect its data instead.")
    return model_card(saved)


def _is_saved(path: Path) -> bool:
    """The suffix counts too, so that a damaged model is not read as a table. A pipe cannot be looked into."""
    return path.suffix == ".catbench" or (path.is_file() and kind_of(path) in ("saved model", "saved encoder"))
