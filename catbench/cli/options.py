"""The flags that commands share. Each is a field of Settings, and None means "not given"."""

import functools
import inspect
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperOption

from catbench.base.settings import DEFAULT_METHODS, Fill, Format, Settings, Strategy, Task

DataFile = Annotated[
    str | None, typer.Argument(metavar="DATA", help="CSV, Parquet or Excel file, or - for stdin.", show_default=False)
]
Oof = Annotated[Path | None, typer.Option(metavar="FILE", help="Write out-of-fold predictions for every row.")]
ModelOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model, as a .catbench file.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .catbench file from train or ensemble.")]
NewData = Annotated[str, typer.Argument(metavar="DATA", help="CSV, Parquet or Excel file, or - for stdin.")]
AllowImport = Annotated[
    list[str] | None, typer.Option(metavar="PACKAGES", help="Packages that the saved file may import.")
]
_METRICS = "{metrics}"


class Command(TyperCommand):
    """Names the metrics only once it is chosen, since their list imports NumPy and `catbench --help` should not."""

    def get_params(self, ctx: Any) -> list[Any]:
        for option in self.params:
            if isinstance(option, TyperOption) and option.help and _METRICS in option.help:
                option.help = option.help.replace(_METRICS, _metric_names())
        return super().get_params(ctx)


def _metric_names() -> str:
    from catbench.base.metrics import METRICS

    groups: dict[Task | None, list[str]] = {"regression": [], "classification": [], None: []}
    for metric in METRICS.values():
        params = ",".join(f"{name}={value:g}" for name, value in metric.params.items())
        groups[metric.task].append(shlex.quote(f"{metric.name}({params})") if metric.with_params else metric.name)
    return "Numbers: {}. Classes: {}. Either: {}.".format(*map(", ".join, groups.values()))


def _flag(kind: Any, help: str, *names: str, metavar: str | None = None) -> tuple[Any, str, tuple[str, ...], Any]:
    return kind, help, names, metavar


_PANELS = {
    "Columns": {
        "target": _flag(str, "Column to predict.", "--target", "-t", metavar="COLUMN"),
        "task": _flag(Task, "Detected from the target unless given."),
        "weight": _flag(str, "Each row's weight in fitting, encoding and scoring.", metavar="COLUMN"),
        "exposure": _flag(str, "The time or volume that the target is a total over.", metavar="COLUMN"),
        "categorical": _flag(str, "Treat as categories; 'all' means every feature.", metavar="COLUMNS"),
        "numeric": _flag(str, "Treat as numbers.", metavar="COLUMNS"),
        "text": _flag(str, "Treat as free text.", metavar="COLUMNS"),
        "drop": _flag(str, "Leave out.", metavar="COLUMNS"),
        "id": _flag(str, "Treat as ids: no feature, but copied to predictions.", metavar="COLUMNS"),
        "max_missing": _flag(float, "Leave out columns with a larger share of gaps.", metavar="SHARE"),
        "fill": _flag(Fill, "What fills a gap in a number."),
        "fill_categories": _flag(Literal["level", "mode"], "A gap in a category: its own level, or the commonest."),
        "merge_case": _flag(bool, "Merge levels that differ only in letter case.", "--merge-case/--no-merge-case"),
    },
    "Encoding": {
        "methods": _flag(str, f"Comma list, or 'all'. Default: {','.join(DEFAULT_METHODS)}.", metavar="LIST"),
        "method": _flag(str, "Encoding, such as dbe or 'hash(buckets=64)'.", "--method", "-m", metavar="NAME"),
        "min_count": _flag(int, "Pool levels with fewer training rows than this.", metavar="ROWS"),
        "min_correlation": _flag(float, "Leave out numbers less correlated with the target.", metavar="R"),
        "max_width": _flag(int, "Cap on the total number of columns under auto.", metavar="COLUMNS"),
    },
    "Models": {
        "models": _flag(str, "Comma list, 'all' or 'paper'. Default: all.", metavar="LIST"),
        "model": _flag(str, "Model, such as ridge or 'lightgbm(num_leaves=63)'.", metavar="NAME"),
        "params": _flag(str, "'default' (ours), 'library' (each library's own) or a file from tune.", metavar="SET"),
        "metric": _flag(str, f"{_METRICS} Or module:function. Default: chosen to fit the target.", metavar="NAME"),
        "positive": _flag(
            str,
            "Class that f1, pr-auc and a cut-off refer to. Default: 1, yes or true, or else the rarer.",
            metavar="LABEL",
        ),
        "log_target": _flag(bool, "Fit on ln(1 + y). Default: on for rmsle.", "--log-target/--no-log-target"),
        "trials": _flag(
            int, "Settings to try per encoding and model. Default: 20, or all that the time budget allows.", metavar="N"
        ),
        "time_budget": _flag(float, "Time for the whole command.", metavar="SECONDS"),
        "nested": _flag(bool, "Search anew inside each of the --repeats splits (20).", "--nested"),
        "strategy": _flag(Strategy, "How members are weighted."),
        "importance": _flag(bool, "Show permutation importance by original column.", "--importance"),
    },
    "Splits": {
        "repeats": _flag(
            int, "Score every cell on this many splits. Default: as many as the answer needs.", metavar="N"
        ),
        "test_size": _flag(float, "Share of rows held out in each split.", metavar="SHARE"),
        "seed": _flag(int, "Seed for every random choice.", metavar="N"),
        "split_duplicates": _flag(bool, "Let identical rows fall on both sides of a split.", "--split-duplicates"),
        "group": _flag(str, "Keep rows with the same value on one side.", metavar="COLUMN"),
        "time": _flag(str, "Train on earlier rows and test on later ones.", metavar="COLUMN"),
        "fold_column": _flag(str, "Use your own folds: each value is held out once.", metavar="COLUMN"),
    },
    "Verdicts and gates": {
        "margin": _flag(float, "Relative difference that counts as equivalent.", metavar="SHARE"),
        "race": _flag(bool, "With --repeats: stop the cells whose verdict is settled.", "--race"),
        "baseline": _flag(str, "Exit 1 if worse than this saved result.", metavar="FILE"),
        "tolerance": _flag(float, "Relative loss over the baseline that still passes.", metavar="SHARE"),
        "threshold": _flag(float, "Exit 1 if the best score is worse than this.", metavar="SCORE"),
    },
    "Reading (detected unless given)": {
        "separator": _flag(str, "Between cells; 'tab' for a tab.", "--separator", "--sep", metavar="CHAR"),
        "quote": _flag(str, "Around cells; 'none' for no quoting.", metavar="CHAR"),
        "encoding": _flag(str, "Text encoding, such as cp1250.", metavar="NAME"),
        "comment": _flag(str, "Skip lines that start with it; 'none' skips none.", metavar="CHAR"),
        "sheet": _flag(str, "Sheet of a workbook. Default: the first.", metavar="NAME"),
        "header_line": _flag(int, "Line that holds the column names, from 1; 0 if none does.", metavar="N"),
        "decimal": _flag(Literal[".", ","], "Decimal mark."),
        "date_order": _flag(Literal["dmy", "mdy"], "How to read 01/02/2024."),
        "missing": _flag(str, "Further cell values that mean missing.", metavar="LIST"),
    },
    "Running": {
        "jobs": _flag(int, "Worker processes. Default: the usable cores.", "--jobs", "-j", metavar="N"),
        "time_limit": _flag(float, "A fit that takes longer fails.", metavar="SECONDS"),
        "cache": _flag(bool, "Reuse and store finished work.", "--cache/--no-cache"),
        "scheduler": _flag(str, "Run on this Dask cluster.", metavar="ADDRESS"),
        "format": _flag(Format, "What goes to stdout."),
    },
}

_OUTPUTS = ("output", "oof", "save", "map", "test_output")
_CONFIG = Annotated[
    Path | None,
    typer.Option("--config", help="Options in TOML. Default: catbench.toml, if present.", metavar="FILE"),
]


def with_settings(
    group: type,
    *further: str,
    merge: Callable[[dict[str, Any], Path | None, dict[str, Any]], Any] | None = None,
    configurable: bool = True,
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the flags of one of `base.options`, any further ones, and --config.

    They reach it merged, as its `settings` parameter.

    A `data` parameter is merged too, so the command reads `settings.data`. `merge` takes the flags, the config and
    the command's own arguments, for a command that has a further source of settings.
    """

    names = [name for flags in _PANELS.values() for name in flags if name in (*group.__annotations__, *further)]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(config: Path | None = None, **given: Any) -> None:
            from catbench.base.config import DEFAULT_CONFIG, make_settings
            from catbench.base.files import check_outputs

            options = {name: given.pop(name) for name in names} | {"data": given.get("data")}
            config = config or (DEFAULT_CONFIG if configurable and DEFAULT_CONFIG.is_file() else None)
            if config:
                check_outputs([given.get(name) for name in _OUTPUTS], [config])
            command(settings=merge(options, config, given) if merge else make_settings(options, config), **given)

        parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
        annotations = ({"config": _CONFIG} if configurable else {}) | {
            name: _annotation(name, panel) for panel, flags in _PANELS.items() for name in flags if name in names
        }
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in annotations.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _annotation(name: str, panel: str) -> Any:
    kind, help, names, metavar = _PANELS[panel][name]
    default = getattr(Settings(), name)
    if kind is not bool and default not in (None, []):
        help += f" Default: {default:g}." if isinstance(default, float) else f" Default: {default}."
    names = names or (f"--{name.replace('_', '-')}",)
    option = typer.Option(*names, help=help, metavar=metavar, show_default=False, rich_help_panel=panel)
    return Annotated[kind | None, option]
