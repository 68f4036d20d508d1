"""Read a whole table for a saved model, with its target if it has one."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from catbench.base.settings import Data, Settings
from catbench.data.dataset import Dataset
from catbench.data.headerless import line_up
from catbench.data.new_rows import BatchReader
from catbench.data.schema import Schema
from catbench.data.texts import Texts
from catbench.io.names import ColumnFinder
from catbench.io.reader import open_table


def read_rows(schema: Schema, data: Data, settings: Settings) -> Dataset:
    """Rows with no target are left out, unless no row has one."""
    assert schema.target is not None
    with open_table(data, settings) as table:
        line_up(table, schema, labelled=False)
        for labelled in (True, False) if ColumnFinder(table.columns).has(schema.target.name) else (False,):
            reader = BatchReader(schema, table, settings, labelled, exposed=True)
            if batches := [rows for _, rows in reader if len(rows)]:
                break
        return replace(_joined(batches), notices=reader.notices)


def _joined(batches: list[Dataset]) -> Dataset:
    """Each batch numbers the levels that training lacked in its own way."""
    first = batches[0]
    arrays: dict[str, Any] = {
        field.name: np.concatenate([getattr(rows, field.name) for rows in batches])
        for field in fields(first)
        if isinstance(getattr(first, field.name), np.ndarray)
    }
    levels = []
    for place in range(len(first.levels)):
        codes: dict[str, int] = {}
        lookups = [np.array([codes.setdefault(level, len(codes)) for level in rows.levels[place]]) for rows in batches]
        recoded = [lookup[rows.codes[:, place]] for lookup, rows in zip(lookups, batches, strict=True)]
        arrays["codes"][:, place] = np.concatenate(recoded)
        levels.append(list(codes))
    texts = Texts({key: text for rows in batches for key, text in rows.texts.by_key.items()})
    return replace(first, levels=levels, texts=texts, **arrays)
