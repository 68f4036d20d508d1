"""What `suite` finds: each table's comparison, and the encodings' ranking over them."""

from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from catbench.base.notebook import html_output, html_sentence, html_table
from catbench.base.results import Cell, Document, Result, Verdict
from catbench.base.text import counted, duration

if TYPE_CHECKING:
    from pandas import DataFrame


class TableResult(Result, kw_only=True, tag_field="status", tag="ok"):
    """What `compare` gives for one table."""

    name: str
    leaks: list[str] = []  # Those of its notices that say a column gives the target away.


class FailedTable(Struct, kw_only=True, tag_field="status", tag="failed"):
    name: str
    reason: str
    cells: list[Cell] = []  # Always empty. Scripts can then read every table's cells alike.


class Standing(Struct, kw_only=True):
    """One encoding over the tables. Its loss and costs are geometric means, over the tables where it has a score."""

    method: str
    mean_rank: float
    relative_loss: float | None  # Its loss over the table's lowest.
    wins: int  # Tables where none has a lower loss.
    verdict: Verdict
    failures: int  # Tables where it has no score, and ranks last.
    seconds: float | None  # To encode, fit and predict one split under one model.
    columns: float | None
    ranks: list[float]  # For each of the test's `tables`.
    relative_losses: list[float | None]


class RankTest(Struct, kw_only=True):
    """Friedman's test, and Nemenyi's critical difference at 5%."""

    tables: list[str]
    statistic: float
    p_value: float
    critical_difference: float
    left_out: list[str] = []  # Encodings with no score on any table. They end the ranking, and the test omits them.


class ModelRanking(Struct, kw_only=True):
    model: str
    ranking: list[Standing]
    test: RankTest

    def __post_init__(self) -> None:
        _check_ranking(self.ranking, self.test)


class SuiteResult(Document, kw_only=True):
    command: Literal["suite"] = "suite"
    name: str
    ranking: list[Standing]  # Best first, with each encoding under its best model. Empty if there are not two.
    test: RankTest | None
    by_model: list[ModelRanking]
    results: list[TableResult | FailedTable]
    notices: list[str] = []
    seconds: float = 0.0

    def __post_init__(self) -> None:
        if self.ranking or self.test:
            _check_ranking(self.ranking, self.test)

    @property
    def cells(self) -> list[Cell]:
        return [cell for table in self.results for cell in table.cells]

    @property
    def passed(self) -> bool:
        return all(isinstance(table, TableResult) and table.passed for table in self.results)

    @property
    def leaks(self) -> list[str]:
        compared = (table for table in self.results if isinstance(table, TableResult))
        return [f"{table.name}: {text}" for table in compared for text in table.leaks]

    def to_frame(self) -> DataFrame:
        """One row per encoding, best first."""
        from pandas import DataFrame

        return DataFrame(msgspec.to_builtins(self.ranking))

    def _repr_html_(self) -> str:
        rows = (
            [
                own.method,
                f"{own.mean_rank:.2f}",
                "" if own.relative_loss is None else f"{own.relative_loss:.3f}",
                str(own.wins),
                "" if own.seconds is None else duration(own.seconds),
                own.verdict,
            ]
            for own in self.ranking
        )
        return html_output(
            [
                html_sentence(f"{self.name}: {counted(len(self.results), 'table')}."),
                html_table(["method", "mean rank", "relative loss", "wins", "time per split", "verdict"], rows),
                *map(html_sentence, [*self.leaks, *self.notices]),
            ]
        )


def _check_ranking(ranking: list[Standing], test: RankTest | None) -> None:
    lengths = {len(values) for own in ranking for values in (own.ranks, own.relative_losses)}
    if test is None or not test.tables or len(ranking) < 2 or lengths != {len(test.tables)}:
        raise ValueError("its ranking is incomplete")
    if ranking[0].method in test.left_out:
        raise ValueError("its ranking is incomplete")
