"""What differs between a model's training rows and new rows, gathered batch by batch."""

import math
from collections import Counter

import numpy as np
import polars as pl

from catbench.base.results import Shift
from catbench.base.text import counted, listed, rounded
from catbench.data.dataset import UNSEEN_ORDINAL, Dataset
from catbench.data.schema import MISSING_LEVEL, Column
from catbench.storage.saved import SavedModel, measured_values

_SMALLEST_JUMP = 0.05  # Of the rows. Less is not worth a notice, however sure.
_SMALLEST_MOVE = 0.1  # The same for a number: the share of rows that have crossed one of its deciles.
_FEWEST_OUTSIDE = 10  # Rows. In fewer, no value is a heap.
_CHANCE = 0.001  # A smaller batch needs a larger jump, so that luck alone seldom names a column.


def has_jumped(before: float, training_rows: int, count: float, rows: float) -> bool:
    """Whether `count` of `rows` is clearly above the share `before`, by Chernoff's bound."""
    now, expected = count / rows, max(before, 1 / (training_rows + 2))
    if now < expected + _SMALLEST_JUMP:
        return False
    surprise = sum(own * math.log(own / usual) for own, usual in ((now, expected), (1 - now, 1 - expected)) if own > 0)
    return rows * surprise > -math.log(_CHANCE)


class Drift:
    def __init__(self, model: SavedModel) -> None:
        self.rows = 0
        self.unseen: Counter[str] = Counter()
        self._model, self._schema = model, model.schema
        self._missing: Counter[str] = Counter()
        self._new_numbers: Counter[str] = Counter()
        self._outside: Counter[str] = Counter()
        self._features = max(
            (member.pipeline.features for member in model.members),
            key=lambda features: len({book.category for book in features.codebooks if book.labels}),
        )

    def add(self, rows: Dataset) -> None:
        self.rows += len(rows)
        # A column can have several numbers. The first has all its gaps.
        places = {number.column.name: place for place, number in reversed(list(enumerate(self._schema.numbers)))}
        number_gaps = np.isnan(rows.numbers).sum(axis=0).tolist()
        off_order = (rows.numbers == UNSEEN_ORDINAL).sum(axis=0).tolist()
        missing = {name: number_gaps[place] for name, place in places.items()}
        unseen = {name: off_order[place] for name, place in reversed(places.items())}
        unseen |= self._features.unseen_numbers(rows)
        untrained = self._features.unseen(rows)
        for place, column in enumerate(self._schema.categories):
            levels, known, codes = rows.levels[place], len(column.levels), rows.codes[:, place]
            gap_codes = (code for code in {known - 1, len(levels) - 1} if levels[code] == MISSING_LEVEL)
            missing[column.name] = gaps = sum(int(np.count_nonzero(codes == code)) for code in gap_codes)
            new_gaps = gaps * (column.levels[-1] != MISSING_LEVEL)
            unseen[column.name] = max(untrained.get(place, 0) - new_gaps, 0)
            if len(levels) > known and levels[known] != MISSING_LEVEL:
                counts = np.bincount(codes, minlength=len(levels))
                self._new_numbers[column.name] += int(counts[known:][_are_numbers(levels[known:])].sum())
        self._missing.update({name: count for name, count in missing.items() if count})
        self.unseen.update({name: count for name, count in unseen.items() if count})
        if len(rows) >= _FEWEST_OUTSIDE:
            self._count_outside(rows)

    def _count_outside(self, rows: Dataset) -> None:
        """A new code for "missing" shows as a heap of one value, beyond all that training had."""
        for name, values in measured_values(rows):
            if deciles := self._model.profile.deciles.get(name):
                outside = values[(values < deciles[0][0]) | (values > deciles[-1][0])]
                if len(outside):
                    self._outside[name] += int(np.unique(outside, return_counts=True)[1].max())

    def unseen_notice(self) -> list[str]:
        columns = listed((f"{name} ({counted(rows, 'row')})" for name, rows in self.unseen.most_common()), 6)
        return [f"Levels unseen in training: {columns}."] if columns else []

    def shifts(self, unreadable: Counter[str]) -> list[Shift]:
        """`unreadable` counts, by column, the cells that were not of the column's kind."""
        names = (column.name for column in self._schema.categories)
        expected = dict(zip(names, self._model.profile.expected_unseen, strict=True))
        shifts = []
        for column in self._schema.features:
            name = column.name
            if name in self._outside and self._jumped(0.0, self._outside[name]):
                low, high = (self._model.profile.deciles[name][end][0] for end in (0, -1))
                now = self._outside[name] / self.rows
                message = (
                    f"{name} has one value outside training's {rounded(low)} to {rounded(high)} in {now:.0%} of rows. "
                    "If it stands for a gap, empty those cells."
                )
                shifts.append(Shift(what="values", column=name, before=0.0, now=now, message=message))
            if not (name in self._missing or name in self.unseen or name in self._new_numbers):
                continue
            if kind := self._new_kind(column, unreadable[name]):
                was = "text" if column.kind == "unordered" else column.kind
                message = f"{name} was {was} in training, and is now mostly {kind}."
                shifts.append(Shift(what="kind", column=name, before=was, now=kind, message=message))
                continue
            if self._jumped(column.missing_share, self._missing[name]):
                before, now = column.missing_share, self._missing[name] / self.rows
                message = f"{name} is missing in {now:.0%} of rows, against {before:.0%} in training."
                shifts.append(Shift(what="missing", column=name, before=before, now=now, message=message))
            # Nothing says how often a number's levels should be new.
            if column.kind != "numeric" and self._jumped(before := expected.get(name, 0.0), self.unseen[name]):
                now = self.unseen[name] / self.rows
                message = f"{name} has an unseen level in {now:.0%} of rows; training suggests {before:.0%}."
                shifts.append(Shift(what="unseen", column=name, before=before, now=now, message=message))
        return shifts

    def _jumped(self, before: float, count: int) -> bool:
        return has_jumped(before, self._model.result.dataset.rows, count, self.rows)

    def _new_kind(self, column: Column, unreadable: int) -> str | None:
        present = self.rows - self._missing[column.name]
        if column.kind != "unordered":
            return "text" if unreadable > present else None
        now_numbers = 2 * self._new_numbers[column.name] > present
        return "numeric" if now_numbers and not _are_numbers(column.levels).any() else None


class NumberDrift:
    """Whether numbers have moved, by Kolmogorov and Smirnov's test at the training rows' deciles."""

    def __init__(self, model: SavedModel) -> None:
        self._model = model
        self._deciles = {name: np.array(own).T for name, own in model.profile.deciles.items() if own}
        # Per column, the values up to each decile, and then those above them all.
        self._counts = {name: np.zeros(len(cuts) + 1, np.int64) for name, (cuts, _) in self._deciles.items()}

    def add(self, rows: Dataset) -> None:
        for name, values in measured_values(rows):
            if (counts := self._counts.get(name)) is not None:
                counts += np.bincount(np.searchsorted(self._deciles[name][0], values), minlength=len(counts))

    def shifts(self) -> list[Shift]:
        """The largest first."""
        found = [shift for column in self._model.schema.features if (shift := self._shift(column))]
        return sorted(found, key=lambda shift: -abs(float(shift.now or 0) - float(shift.before or 0)))

    def _shift(self, column: Column) -> Shift | None:
        if column.name not in self._counts or not (rows := int(self._counts[column.name].sum())):
            return None
        cuts, usual = self._deciles[column.name]
        shares = self._counts[column.name].cumsum()[:-1] / rows
        place = int(np.abs(shares - usual).argmax())
        before, now, cut = 1 - float(usual[place]), 1 - float(shares[place]), float(cuts[place])
        known = max(self._model.result.dataset.rows * (1 - column.missing_share), 1)
        by_chance = math.sqrt(math.log(2 / _CHANCE) / 2 * (1 / rows + 1 / known))
        if abs(now - before) < max(_SMALLEST_MOVE, by_chance):
            return None
        value = dict(enumerate(column.levels)).get(int(cut)) or rounded(cut)
        state = "true" if column.kind == "boolean" and not cut else f"above {value}"
        message = f"{column.name} is {state} in {now:.0%} of rows, against {before:.0%} in training."
        return Shift(what="values", column=column.name, before=before, now=now, message=message)


def _are_numbers(levels: list[str]) -> np.ndarray:
    return pl.Series(levels, dtype=pl.String).cast(pl.Float64, strict=False).is_not_null().to_numpy()
