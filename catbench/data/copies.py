"""Tell rows that were copied from rows that are identical by chance."""

import numpy as np

from catbench.data.dataset import Dataset
from catbench.data.fingerprints import row_fingerprints


def copy_codes(rows: Dataset) -> np.ndarray | None:
    """As `Dataset.twins`, except that rows whose features also come with another target each stand alone.

    Such rows are separate draws. Keeping the equal ones together would sort them by target, so that what is learned
    from one side is wrong for the other.
    """
    if rows.twins is None:
        return None
    features = row_fingerprints(rows, with_target=False)
    _, first, kind = np.unique(features, return_index=True, return_inverse=True)
    varied = np.bincount(kind, rows.y != rows.y[first][kind]) > 0
    return np.where(varied[kind], -1 - np.arange(len(rows)), rows.twins)
