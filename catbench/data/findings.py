"""What is worth telling about a table's columns, gathered into a few short notices."""

from dataclasses import dataclass, field

from catbench.base.text import counted, listed

_SHOWN = 4  # Columns named in one notice.
_LONGEST_QUOTE = 40

# Per topic, the sentence around the list of columns.
_SENTENCES = {
    "words": "Read as missing: {}. Correct them, name them with --missing, or use --categorical.",
    "units": "Mixed units, so the rarer ones are read as missing: {}. Convert them to keep them.",
    "mixed": "Read as text, because the units differ: {}. Convert them to one unit to use them as numbers.",
    "nearly": "Mostly numbers, but read as text: {}. --numeric reads the rest as missing.",
    "digits": "Read as text, because as numbers they would lose their spelling: {}. --numeric reads them as numbers.",
    "limits": "Limits are read as the number itself: {}.",
    "sentinels": "Read as codes for missing, which models see as a flag: {}. --numeric keeps them as numbers.",
    "suspects": "The target has what may be a code for missing: {}. It is kept; --missing leaves such rows out.",
    "other_way": "Written the other way from the rest of the column or from training, and read alone: {}.",
    "telling": "Left out as a row number, though it would give the target away: {}. If it measures something "
    "that is known when predicting, give --numeric.",
    "repeats": "Ids that repeat: {}. If predictions are for new ones, give --group with that column, "
    "or scores will be too good.",
    "case": "Levels differ only in letter case: {}. --merge-case merges them.",
    "dates": "Day and month cannot be told apart in {}. --date-order dmy or mdy settles it.",
    "thousands": "Read as thousands: {}. --decimal changes that.",
    "unordered": "Not in the configured order, so given the column's mean: {}.",
}


@dataclass
class _Finding:
    example: str
    rows: int


@dataclass
class Findings:
    _found: dict[str, dict[str, _Finding]] = field(default_factory=dict)

    def add(self, topic: str, column: str, example: str, rows: int = 0) -> None:
        """The first example for a column is kept. Rows add up over batches."""
        self._found.setdefault(topic, {}).setdefault(column, _Finding(example, 0)).rows += rows

    def forget(self, column: str) -> None:
        for findings in self._found.values():
            findings.pop(column, None)

    def rows(self, topic: str, column: str) -> int:
        return found.rows if (found := self._found.get(topic, {}).get(column)) else 0

    def notices(self) -> list[str]:
        return [
            sentence.format(listed((_described(*item) for item in self._found[topic].items()), _SHOWN))
            for topic, sentence in _SENTENCES.items()
            if self._found.get(topic)
        ]


def quoted(cell: str) -> str:
    return f"'{cell}'" if len(cell) <= _LONGEST_QUOTE else f"'{cell[: _LONGEST_QUOTE - 1]}…'"


def _described(column: str, finding: _Finding) -> str:
    total = f"; {counted(finding.rows, 'cell')} in all" if finding.rows > 1 else ""
    return f"{column} ({finding.example}{total})"
