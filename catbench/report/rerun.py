"""The command, settings and versions that would give a result again."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

import msgspec

from catbench.base.results import Result
from catbench.base.settings import Settings
from catbench.base.study import Design, StudyResult
from catbench.report.command_line import FLAGS, RERUN_CONFIG, changed_settings, flag_words, rerun_command
from catbench.report.document import Entry, TextTable
from catbench.report.page import Item, Listing


def rerun_items(result: Result) -> list[Item]:
    command, config = rerun_command(result)
    items: list[Item] = [Listing("Command", command)]
    if config:
        items.append(Listing(f"Its config, {RERUN_CONFIG}", config))
    data, splits = result.dataset, result.splits
    facts = {"data": data.name, "SHA-256": data.sha256, "rows": f"{data.rows:,}"}
    facts |= {"training rows": f"{splits.train_rows:,.0f}", "held-out rows": f"{splits.test_rows:,.0f}"}
    used = {name: value for name, value in result.settings.items() if name in FLAGS[result.command]}
    shown = (
        facts | used | changed_settings(result.settings, Settings()) | {"log_target": result.settings.get("log_target")}
    )
    return [*items, _facts("Settings", {k: v for k, v in shown.items() if k != "columns"}), _versions(result.versions)]


def study_rerun_items(result: StudyResult) -> list[Item]:
    settings = msgspec.to_builtins(result.settings)
    flags = changed_settings(settings, Design()) | ({"seed": result.seed} if result.seed else {})
    command = Listing("Command", shlex.join(["catbench", "cardinality", *flag_words(flags)]))
    return [command, _facts("Settings", settings | {"seed": result.seed}), _versions(result.versions)]


def _versions(versions: Mapping[str, str]) -> TextTable:
    return TextTable(
        "Versions", ["software", "version"], [[name, text] for name, text in versions.items()], [], "", None
    )


def _facts(title: str, facts: Mapping[str, Any]) -> TextTable:
    rows: list[list[str | Entry]] = [
        [name.replace("_", "-"), _written(value)] for name, value in facts.items() if value not in (None, [], "")
    ]
    return TextTable(title, ["name", "value"], rows, numeric_from=None)


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
