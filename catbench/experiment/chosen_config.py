"""Save what `auto` chose as a config that fixes each column's method."""

from pathlib import Path

from msgspec import structs

from catbench.data.names import ColumnFinder
from catbench.encoders.registry import AUTO
from catbench.errors import CatbenchError
from catbench.experiment.study import Study
from catbench.files import PathText, write_file
from catbench.inspection.config_file import check_new_config, config_text
from catbench.results import Result
from catbench.settings import ColumnRule, Settings, Table


def check_config_request(data: Table | None, settings: Settings, path: PathText) -> None:
    methods = [*(settings.methods or []), *(rule.method or "" for rule in settings.columns.values())]
    if AUTO not in (method.strip().lower() for method in methods):
        raise CatbenchError("--write-config saves what auto chose. Add auto to --methods.")
    if data is None and settings.data is None:
        raise CatbenchError("No data was named, and --write-config never describes the built-in sample. Name a file.")
    check_new_config(path)


def write_choices(data: Table | None, study: Study, result: Result, path: PathText) -> None:
    best = structs.replace(result, cells=[cell for cell in result.cells if cell.choices]).best
    if best is None:
        study.notice(f"auto chose nothing, so {path} was not written.")
        return
    settings, schema = study.settings, study.dataset.schema
    finder = ColumnFinder([column.name for column in (*schema.columns, schema.target) if column])
    rules = {finder.require(name): rule for name, rule in settings.columns.items()}
    for choice in best.choices:
        rules[choice.column] = structs.replace(rules.get(choice.column, ColumnRule()), method=choice.method)
    chosen = structs.replace(
        settings, columns=rules, method=best.method, methods=[best.method], model=best.model, models=[best.model]
    )
    write_file(path, config_text(settings.data if data is None else data, chosen, schema, [], Path(path).parent))
    study.notice(f"Wrote {path} with the methods that auto chose for {best.model}.")
