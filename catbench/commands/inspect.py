"""`inspect`, from options to an Inspection."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from catbench.base.config import make_settings
from catbench.base.files import PathText, write_file
from catbench.base.options import InspectOptions, with_keywords
from catbench.base.settings import Data, Settings
from catbench.commands.encode.fitting import fit_method, learns_from_target, logs_target
from catbench.commands.inspect_model import inspect_model
from catbench.data.dataset import Dataset
from catbench.data.load import survey
from catbench.data.schema import CODE_REASONS, Column
from catbench.encoders.registry import ALL_METHODS
from catbench.io.reader import open_table
from catbench.report.inspection import ColumnSummary, DatasetSummary, Inspection, explained
from catbench.report.model_card import ModelCard
from catbench.stats.leaks import leak_notices
from catbench.storage.config_file import check_new_config, config_text
from catbench.storage.saved import HasSavedModel

# The methods whose width depends on the levels. Most others give one column per category.
SHOWN_METHODS = ("ohe", "dbe", "binary")
_SAMPLED_TEXTS = 20_000  # Free text is as wide from this many cells as from millions.


@with_keywords
def inspect(
    data: Data | HasSavedModel,
    *,
    write_config: PathText | None = None,
    config: PathText | None = None,
    **options: Unpack[InspectOptions],
) -> Inspection | ModelCard:
    """Show how a file or a DataFrame is read, or what a model holds. Keywords are those of `catbench inspect`."""
    if card := inspect_model(data, write_config is not None):
        return card
    settings = make_settings(options, config)
    return run_inspect(settings.data if data is None else data, settings, write_config)


def run_inspect(data: Data, settings: Settings, config_path: PathText | None = None) -> Inspection:
    if config_path is not None:
        check_new_config(config_path)
    notices, methods = [], _methods(settings)
    if skipped := [method for method in methods if settings.target is None and learns_from_target(method, settings)]:
        notices.append(f"Give --target to see the width of {', '.join(skipped)}.")
    with open_table(data, settings) as table:
        found = survey(table, settings)
        sha256 = table.sha256
    rows = found.rows if settings.target is None else found.labelled()
    schema = rows.schema
    notices += [] if settings.target is None else leak_notices(rows)
    sampled = replace(rows, texts=rows.texts.first(_SAMPLED_TEXTS))
    widths = {method: _widths(sampled, method, settings) for method in methods if method not in skipped}
    if config_path is not None:
        write_file(config_path, config_text(data, settings, schema, Path(config_path).parent))
    dataset = DatasetSummary(
        name=table.name,
        sha256=sha256,
        rows=len(rows),
        duplicate_rows=0 if rows.twins is None else len(rows) - int(rows.twins.max()) - 1,
        target=schema.target.name if schema.target else None,
        task=schema.task,
        classes=schema.classes,
        id=schema.id,
    )
    return Inspection(
        dataset=dataset,
        reading=table.decisions,
        columns=[_summary(column, widths) for column in schema.columns],
        widths={method: width.total() for method, width in widths.items()},
        notices=[*rows.notices, *notices],
    )


def _methods(settings: Settings) -> list[str]:
    asked = settings.methods or SHOWN_METHODS
    return list(dict.fromkeys(name for method in asked for name in (ALL_METHODS if method == "all" else [method])))


def _widths(rows: Dataset, method: str, settings: Settings) -> Counter[str]:
    log_target = rows.target is not None and logs_target(rows, settings, for_models=True)
    return fit_method(rows, method, settings, log_target).features.widths(rows.schema)


def _summary(column: Column, widths: dict[str, Counter[str]]) -> ColumnSummary:
    levels = 2 if column.kind == "boolean" else len(column.levels)
    reason, flag = explained(column)
    return ColumnSummary(
        name=column.name,
        kind=column.kind,
        levels=levels if levels and not column.left_out else None,
        missing_share=column.missing_share,
        widths={method: width[column.name] for method, width in widths.items()},
        left_out=column.left_out,
        reason=reason,
        flag=flag,
        doubtful=column.doubtful,
        looks_like_codes=column.reason in CODE_REASONS,
        decimal=column.decimal,
        unit=column.unit or None,
        date_order=column.date_order,
    )
