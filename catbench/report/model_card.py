"""What `inspect` says of a saved model. Its JSON is the ModelCard, field for field."""

import msgspec
from msgspec import Struct

from catbench.base.results import DatasetInfo, Member, SplitsInfo
from catbench.base.settings import Kind
from catbench.base.text import counted, listed, rounded
from catbench.data.schema import MISSING_LEVEL, Column
from catbench.report.command_line import RERUN_CONFIG, rerun_command
from catbench.report.document import Block, Entry, Sentence, TextTable
from catbench.report.exports import csv_text, notebook_html
from catbench.report.terminal import blocks_text
from catbench.storage.foreign import foreign_paths
from catbench.storage.saved import SavedModel

_SHOWN_LEVELS = 3


class NeededColumn(Struct, kw_only=True):
    name: str
    kind: Kind
    levels: list[str]  # Those that training knew.
    missing_share: float  # In training.
    unit: str | None


class ModelCard(Struct, kw_only=True):
    format: int = 1
    model: str
    dataset: DatasetInfo  # What it was trained on.
    columns: list[NeededColumn]
    fewest_rows: int  # That any member was fitted on.
    pairs: list[tuple[str, str]]  # The columns that `cross` found to act together.
    id: str | None  # Copied to predictions if new rows have it.
    left_out: dict[str, str]  # Training's other columns, with the reason.
    members: list[Member]
    metric: str
    metric_title: str
    score: float  # On held-out rows.
    constant: float  # The score of a prediction that ignores every feature.
    optimistic: bool  # Whether it was tuned or trained on the rows that scored it.
    splits: SplitsInfo
    imports: list[str]  # Import paths, which other commands need leave to load.
    command: str
    config: str | None  # The TOML that the command reads.
    versions: dict[str, str]

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    def to_csv(self) -> str:
        rows = ([c.name, c.kind, len(c.levels) or None, round(c.missing_share, 6)] for c in self.columns)
        return csv_text(["column", "kind", "levels", "missing_share"], rows)

    def _repr_html_(self) -> str:
        return notebook_html(card_blocks(self))

    def __repr__(self) -> str:
        return blocks_text(card_blocks(self))


def model_card(model: SavedModel) -> ModelCard:
    schema, result = model.schema, model.result
    command, config = rerun_command(result)
    return ModelCard(
        model=model.name,
        dataset=result.dataset,
        columns=[_needed(column) for column in (*schema.features, schema.exposure) if column],
        fewest_rows=min([result.dataset.rows, *(m.rows for blend in result.blends for m in blend.members if m.rows)]),
        pairs=list(dict.fromkeys(pair for member in model.members for pair in member.pipeline.features.pairs(schema))),
        id=schema.id,
        left_out={
            column.name: column.left_out for column in schema.columns if column.left_out and column != schema.exposure
        },
        members=model.pipelines,
        metric=result.metric,
        metric_title=result.scoring.title,
        score=result.score,
        constant=result.constant,
        optimistic=any(cell.optimistic for cell in result.cells),
        splits=result.splits,
        imports=foreign_paths(model) + ([model.objective.metric_name] if model.objective.imported_metric else []),
        command=command,
        config=config or None,
        versions=result.versions,
    )


def card_blocks(card: ModelCard) -> list[Block]:
    data = card.dataset
    task = f"classes {listed(data.classes, 5)}" if data.classes else "regression"
    held_out = f"Held-out {card.metric_title} {rounded(card.score)}"
    splits = counted(card.splits.count, f"{card.splits.kind} split")
    blocks: list[Block] = [
        Sentence(f"{card.model}, predicting {data.target} ({task})", "best"),
        Sentence(f"{held_out}, over {splits}. A constant prediction scores {rounded(card.constant)}."),
    ]
    if card.optimistic:
        blocks.append(Sentence("That score is optimistic: the model was tuned or trained on the same rows.", "bad"))
    if card.imports:
        blocks.append(
            Sentence(f"It holds {listed(card.imports)}, which other commands load only with --allow-import.", "bad")
        )
    columns: list[list[str | Entry]] = [[c.name, c.kind, _remarks(c)] for c in card.columns]
    unneeded = f"Not needed to predict: {listed(card.left_out)}." if card.left_out else ""
    title = f"It needs {counted(len(columns), 'column')}"
    blocks.append(TextTable(title, ["column", "kind", "in training"], columns, [], unneeded, numeric_from=None))
    if card.pairs:
        blocks.append(Sentence(f"Columns that act together: {listed(map(' × '.join, card.pairs), 6)}."))
    if card.fewest_rows < data.rows:
        blocks.append(Sentence(f"The time budget left some of it fitted on only {counted(card.fewest_rows, 'row')}."))
    if len(card.members) > 1:
        members = sorted(card.members, key=lambda member: -member.weight)
        rows: list[list[str | Entry]] = [[m.method, m.model, f"{m.weight:.3f}"] for m in members]
        blocks.append(TextTable("Members", ["method", "model", "weight"], rows, numeric_from=2))
    blocks += [
        Sentence(f"Trained on {counted(data.rows, 'row')} of {data.name} by:"),
        Sentence(card.command, verbatim=True),
    ]
    if card.config:
        blocks.append(Sentence(f"where {RERUN_CONFIG} holds:"))
        blocks += [Sentence(line, verbatim=True) for line in card.config.splitlines() if line]
    versions = ", ".join(f"{name} {version}" for name, version in card.versions.items())
    return [*blocks, Sentence(f"Versions: {versions}.", "faint")]


def _needed(column: Column) -> NeededColumn:
    return NeededColumn(
        name=column.name,
        kind=column.kind,
        levels=[level for level in column.levels if level != MISSING_LEVEL],
        missing_share=column.missing_share,
        unit=column.unit or None,
    )


def _remarks(column: NeededColumn) -> str:
    few = len(column.levels) <= _SHOWN_LEVELS
    remarks = (
        ", ".join(column.levels) if few else counted(len(column.levels), "level"),
        column.unit and f"in {column.unit}",
        f"{max(column.missing_share, 0.001):.1%} missing" if column.missing_share else None,
    )
    return "; ".join(filter(None, remarks))
