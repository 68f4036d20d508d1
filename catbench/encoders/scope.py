"""Which columns the compared methods apply to. For whole numbers, that depends on each split's training rows."""

from catbench.base.text import listed
from catbench.data.dataset import Dataset
from catbench.data.schema import Column
from catbench.data.splits import Split
from catbench.encoders.features import evidence_of
from catbench.encoders.integers import fit_integer_views

_SHOWN = 6


def encoded_columns(dataset: Dataset, splits: list[Split], log_target: bool) -> list[Column]:
    """Those of `schema.encodable` that are read as categories in the first split or the last."""
    schema = dataset.schema
    names = {column.name for column in schema.categories if not column.doubtful}
    for split in splits[:: max(len(splits) - 1, 1)] if schema.doubtful else []:
        training = dataset.take(split.train)
        views = fit_integer_views(training, evidence_of(training, log_target))
        categories = enumerate(views.schema(schema).categories)
        names |= {column.name for place, column in categories if place not in views.idle_levels}
    return [column for column in schema.encodable if column.name in names]


def scope_notices(dataset: Dataset, encoded: list[Column]) -> list[str]:
    """One notice, if it would not be plain from the file what the methods apply to."""
    sentences = []
    if whole := [column.name for column in encoded if column.doubtful]:
        sentences.append(
            f"Whole numbers encoded as categories, where a split's training rows bear that out: {listed(whole, _SHOWN)}"
            " (--categorical or --numeric settles it)."
        )
    if texts := [column.name for column in dataset.schema.texts]:
        sentences.append(f"Free text, read the same way under every method: {listed(texts, _SHOWN)}.")
    return [" ".join(sentences)] if sentences else []
