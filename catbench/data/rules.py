"""What the options and the config say about each column of one table."""

from dataclasses import dataclass

from msgspec.structs import replace

from catbench.base.errors import CatbenchError
from catbench.base.settings import ColumnRule, Kind, Settings
from catbench.io.names import ColumnFinder
from catbench.io.table import Table

_FLAGS: dict[str, Kind] = {"categorical": "unordered", "numeric": "numeric", "text": "text", "id": "id"}


@dataclass(frozen=True)
class Rules:
    """Every name is spelled as in the table."""

    target: str | None
    group: str | None
    time: str | None
    fold: str | None
    weight: str | None
    exposure: str | None
    dropped: list[str]
    kinds: dict[str, Kind]
    columns: dict[str, ColumnRule]
    all_categorical: bool
    markers: list[str]
    literal: list[str]  # Columns in which the user wants every number taken at its word.
    doubtful: list[str]  # Whole numbers whose configured kind is only a first reading.

    def of(self, name: str) -> ColumnRule:
        return self.columns.get(name) or ColumnRule()

    def missing(self, name: str) -> list[str]:
        return [*self.markers, *(self.of(name).missing or [])]

    def may_be_measured(self, name: str) -> bool:
        default = None if self.all_categorical and name != self.target else "numeric"
        return self.kinds.get(name, default) in ("numeric", "id") and name not in (self.group, self.fold)

    def may_be_skimmed(self, name: str) -> bool:
        default = "unordered" if self.all_categorical else "text"
        in_use = name in (self.target, self.group, self.time, self.fold, self.weight, self.exposure)
        return not in_use and (name in self.dropped or self.kinds.get(name, default) in ("text", "id"))


def resolve_rules(table: Table, settings: Settings) -> Rules:
    finder = ColumnFinder(table.columns)
    target, group, time, fold = (
        None if name is None else finder.require(name)
        for name in (settings.target, settings.group, settings.time, settings.fold_column)
    )
    weight, exposure = (None if name is None else finder.require(name) for name in (settings.weight, settings.exposure))
    for flag, name, other in (("--weight", weight, exposure), ("--exposure", exposure, weight)):
        if name is not None and name in (target, group, fold, other):
            raise CatbenchError(
                f"{flag} needs a column of its own, and {name} is also the target or is named by another option."
            )
    everything = settings.categorical == ["all"]
    flagged: dict[str, Kind] = {}
    for flag, kind in _FLAGS.items():
        for name in _names(finder, [] if flag == "categorical" and everything else getattr(settings, flag)):
            if flagged.setdefault(name, kind) != kind:
                raise CatbenchError(
                    f"{name} is given two kinds. Name it in one of --categorical, --numeric, --text and --id."
                )
    columns = {finder.require(name): rule for name, rule in settings.columns.items()}
    configured = {name: rule.kind or "ordinal" for name, rule in columns.items() if rule.kind or rule.order}
    if everything:
        configured = {
            name: kind for name, kind in configured.items() if kind in ("ordinal", "text", "id") or name == target
        }
    literal = _names(finder, settings.numeric) + [name for name, rule in columns.items() if rule.missing == []]
    doubtful = [name for name, rule in columns.items() if rule.doubtful and name not in flagged]
    kinds = configured | flagged
    for name, declared in table.declared.items():
        if name not in kinds and name != time and not (name == target and settings.task == "regression"):
            kinds[name] = "ordinal" if declared.ordered else "unordered"
        if kinds.get(name) == "ordinal" and declared.ordered and not (rule := columns.get(name, ColumnRule())).order:
            columns[name] = replace(rule, order=declared.levels)
    kinds |= {name: "numeric" for name in (weight, exposure) if name}
    dropped = [name for name in _names(finder, settings.drop) if name not in (weight, exposure)]
    if target is not None and (target in (*dropped, group, time, fold) or kinds.get(target) in ("id", "text")):
        raise CatbenchError(
            f"{target} is the target, so it cannot also be in --drop, --id, --text, --group, --time or --fold-column."
        )
    table.refuse_nested(name for name in table.columns if name not in dropped and kinds.get(name) != "id")
    roles = (target, group, time, fold, weight, exposure)
    return Rules(*roles, dropped, kinds, columns, everything, settings.missing, literal, doubtful)


def _names(finder: ColumnFinder, given: list[str]) -> list[str]:
    # One name with commas in it arrives split.
    for comma in (", ", ",") if len(given) > 1 else ():
        if whole := finder.find(comma.join(given)):
            return [whole]
    return [finder.require(name) for name in given]
