"""Where each encoding stands over a suite's tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import inf, isfinite
from statistics import geometric_mean

import numpy as np

from catbench.base.results import Cell, Verdict
from catbench.base.suite import RankTest, Standing, TableResult
from catbench.stats.ranks import Ranking, rank_names

_Entrant = tuple[TableResult, dict[str, list[Cell]]]  # A table, and its cells by method.


def standings(tables: Sequence[TableResult], model: str | None = None) -> tuple[list[Standing], RankTest | None]:
    """Under one model, or else each encoding under its best."""
    tried = [(table, cells) for table in tables if (cells := _cells_by_method(table, model))]
    # Skipped on every table means that it does not apply, as `native` does not to ridge.
    applies = {cell.method for _, cells in tried for own in cells.values() for cell in own if not _skipped(cell)}
    entrants = _comparable([(table, {m: own for m, own in cells.items() if m in applies}) for table, cells in tried])
    losses = [{m: min(_loss(table, cell) for cell in own) for m, own in cells.items()} for table, cells in entrants]
    methods = _shared(entrants)
    # One that never has a score is last every time, which the test would take for a difference among the others.
    scoreless = [method for method in methods if not any(isfinite(own[method]) for own in losses)]
    if len(scoreless) == len(methods):
        return [], None
    ranking = rank_names([method for method in methods if method not in scoreless], losses)
    names = [*ranking.names, *scoreless]
    last_places = np.full((len(losses), len(scoreless)), len(ranking.names) + (len(scoreless) + 1) / 2)
    ranks = np.hstack([ranking.ranks, last_places])
    matrix = np.array([[own[name] for name in names] for own in losses])
    margins = np.array([table.settings.get("margin", 0.0) for table, _ in entrants])
    found = []
    for place, method in enumerate(names):
        scored = [cell for table, cells in entrants for cell in cells[method] if isfinite(_loss(table, cell))]
        relative = [_ratio(row[place], row.min()) for row in matrix]
        found.append(
            Standing(
                method=method,
                mean_rank=float(ranks[:, place].mean()),
                relative_loss=_typical(relative),
                wins=int(np.count_nonzero((matrix[:, place] == matrix.min(axis=1)) & np.isfinite(matrix[:, place]))),
                verdict="worse" if method in scoreless else _verdict(ranking, place, matrix, margins),
                failures=int(np.count_nonzero(np.isinf(matrix[:, place]))),
                seconds=_typical(cell.seconds for cell in scored),
                columns=_typical(cell.columns or 1 for cell in scored),
                ranks=ranks[:, place].tolist(),
                relative_losses=relative,
            )
        )
    return found, RankTest(
        tables=[table.name for table, _ in entrants],
        statistic=ranking.statistic,
        p_value=ranking.p_value,
        critical_difference=ranking.critical_difference,
        left_out=scoreless,
    )


def ranks_of(found: list[Standing], test: RankTest) -> Ranking:
    """The ranks that the test was made on."""
    tested = [own for own in found if own.method not in test.left_out]
    return Ranking([own.method for own in tested], np.array([own.ranks for own in tested]).T)


def identity(table: TableResult) -> tuple[str, str | None, str]:
    """Equal for entries that are one observation, whatever their other settings."""
    return table.dataset.sha256 or table.name, table.settings.get("sheet"), table.dataset.target


def _comparable(entrants: list[_Entrant]) -> list[_Entrant]:
    """The most data sets that share two encodings, each once. So an odd table costs only itself."""
    pairs = dict.fromkeys(pair for _, cells in entrants for pair in combinations(cells, 2))
    choices = (_once_each([own for own in entrants if own[1].keys() >= set(pair)]) for pair in pairs)
    return max(choices, key=lambda chosen: (len(chosen), len(_shared(chosen))), default=[])


def _once_each(entrants: list[_Entrant]) -> list[_Entrant]:
    first: dict[object, _Entrant] = {}
    for entrant in entrants:
        first.setdefault(identity(entrant[0]), entrant)
    return list(first.values())


def _shared(entrants: list[_Entrant]) -> list[str]:
    return [method for _, first in entrants[:1] for method in first if all(method in cells for _, cells in entrants)]


def _cells_by_method(table: TableResult, model: str | None) -> dict[str, list[Cell]]:
    """Empty if nothing was scored, since the table then tells no two encodings apart."""
    cells = defaultdict(list)
    for cell in table.cells:
        if model in (None, cell.model):
            cells[cell.method].append(cell)
    return cells if any(isfinite(_loss(table, cell)) for own in cells.values() for cell in own) else {}


def _skipped(cell: Cell) -> bool:
    return cell.status == "skipped"


def _loss(table: TableResult, cell: Cell) -> float:
    """Infinite for a cell with no score on the whole table, which so ranks last."""
    return inf if cell.mean is None or cell.sample_rows else table.scoring.loss(table.figure(cell))


def _ratio(loss: float, lowest: float) -> float | None:
    return float(loss / lowest) if lowest > 0 and isfinite(loss) else None


def _typical(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value]
    return geometric_mean(known) if known else None


def _verdict(ranking: Ranking, place: int, losses: np.ndarray, margins: np.ndarray) -> Verdict:
    if place == 0:
        return "best"
    own, leader = losses[:, place], losses[:, 0]
    if np.isfinite(own + leader).all() and (np.abs(own - leader) <= margins * np.abs(leader)).all():
        return "equivalent"
    return "worse" if ranking.is_worse(place) else "undecided"
