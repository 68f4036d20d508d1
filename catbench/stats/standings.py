"""Where each encoding stands over a suite's tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf, isfinite
from statistics import geometric_mean

import numpy as np

from catbench.base.results import Cell, Verdict
from catbench.base.suite import RankTest, Standing, TableResult
from catbench.stats.ranks import Ranking, rank_losses


def standings(tables: Sequence[TableResult], model: str | None = None) -> tuple[list[Standing], RankTest | None]:
    """Under one model, or else each encoding under its best. A table counts once, so that the test holds."""
    entrants = [(table, cells) for table in tables if (cells := _cells_by_method(table, model))]
    # Skipped on every table means that it does not apply, as `native` does not to ridge.
    applies = {cell.method for _, cells in entrants for own in cells.values() for cell in own if not _skipped(cell)}
    losses = [
        {method: min(_loss(table, cell) for cell in own) for method, own in cells.items() if method in applies}
        for table, cells in entrants
    ]
    if not losses or (ranking := rank_losses(losses)) is None:
        return [], None
    matrix = np.array([[own[name] for name in ranking.names] for own in losses])
    margins = np.array([table.settings.get("margin", 0.0) for table, _ in entrants])
    found = []
    for place, method in enumerate(ranking.names):
        scored = [cell for table, cells in entrants for cell in cells[method] if isfinite(_loss(table, cell))]
        relative = [_ratio(row[place], row.min()) for row in matrix]
        found.append(
            Standing(
                method=method,
                mean_rank=float(ranking.means[place]),
                relative_loss=_typical(relative),
                wins=int(np.count_nonzero((matrix[:, place] == matrix.min(axis=1)) & np.isfinite(matrix[:, place]))),
                verdict=_verdict(ranking, place, matrix, margins),
                failures=int(np.count_nonzero(np.isinf(matrix[:, place]))),
                seconds=_typical(cell.seconds for cell in scored),
                columns=_typical(cell.columns or 1 for cell in scored),
                ranks=ranking.ranks[:, place].tolist(),
                relative_losses=relative,
            )
        )
    return found, RankTest(
        tables=[table.name for table, _ in entrants],
        statistic=ranking.statistic,
        p_value=ranking.p_value,
        critical_difference=ranking.critical_difference,
    )


def ranks_of(found: list[Standing]) -> Ranking:
    return Ranking([own.method for own in found], np.array([own.ranks for own in found]).T)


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
    if np.isfinite([own, leader]).all() and (np.abs(own - leader) <= margins * np.abs(leader)).all():
        return "equivalent"
    return "worse" if ranking.is_worse(place) else "undecided"
