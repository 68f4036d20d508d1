"""Tables with several rows for each patient or customer."""

from collections.abc import Iterator

import numpy as np

from catbench.data.identifiers import is_all_different, names_subjects
from catbench.data.scan import Cells

_FEWEST_SUBJECTS = 20  # Fewer are the levels of an ordinary category.
_MOST_VALUES_EACH = 2  # On average, for a column that describes the subject. An age may tick over between visits.


def repeated_ids(columns: dict[str, Cells], group: str | None) -> Iterator[tuple[str, Cells]]:
    """The --group column, and the ids that have several rows each."""
    for name, cells in columns.items():
        if (name == group or names_subjects(name)) and cells.distinct() < len(cells):
            cells = cells.without_repeats()
            filled = ~cells.of(cells.vocabulary.is_missing_word)
            distinct = int(np.count_nonzero(filled))
            if distinct >= _FEWEST_SUBJECTS and not is_all_different(distinct, cells.rows(filled), named=True):
                yield name, cells


def once_per_subject(values: np.ndarray, ids: Cells) -> np.ndarray | None:
    """Each value's number of subjects, in the values' order. None unless the values describe the subjects."""
    known = ~np.isnan(values)
    distinct, places = np.unique(values[known], return_inverse=True)
    pairs = np.unique(ids.codes[known].astype(np.int64) * len(distinct) + places)
    subjects = len(np.unique(pairs // len(distinct)))
    describes = len(distinct) <= subjects and len(pairs) <= _MOST_VALUES_EACH * subjects
    return np.bincount(pairs % len(distinct)) if describes else None
