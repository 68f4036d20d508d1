"""Predictions against what happened, as tables: the confusion matrix, calibration and lift, or deciles."""

import numpy as np

from catbench.base.results import Diagnostics, Result
from catbench.base.text import counted, rounded
from catbench.report.document import Entry, TextTable


def diagnostic_tables(result: Result) -> list[TextTable]:
    if not (found := result.diagnostics):
        return []
    return [_confusion(result, found), _calibration(result, found)] if found.classes else [_deciles(result, found)]


def scored_rows(result: Result, found: Diagnostics) -> str:
    rows = counted(found.rows, "fresh row" if result.command == "evaluate" else "held-out row")
    rows += f" under {result.best.name}" if result.command == "compare" and result.best else ""
    return f"{rows}, weighted" if found.weighted else rows


def _confusion(result: Result, found: Diagnostics) -> TextTable:
    counts = np.array(found.confusion)
    actual, answered, right = counts.sum(axis=1), counts.sum(axis=0), counts.diagonal()
    rows: list[list[str | Entry]] = [
        [
            name,
            *(
                Entry(rounded(count), "best" if other == place else "plain")
                for other, count in enumerate(counts[place])
            ),
            _share(right[place], actual[place]),
        ]
        for place, name in enumerate(found.classes)
    ]
    footer: list[list[str | Entry]] = [
        ["precision", *map(_share, right, answered, strict=True), ""],
        ["lift", *map(_times, right * counts.sum(), answered * actual, strict=True), ""],
    ]
    caption = f"Actual classes down, predicted across, on {scored_rows(result, found)}. Lift is precision over chance."
    return TextTable("Confusion matrix", ["actual", *found.classes, "recall"], rows, footer, caption)


def _calibration(result: Result, found: Diagnostics) -> TextTable:
    rows: list[list[str | Entry]] = []
    reached = caught = 0.0
    for band in reversed(found.bands):
        reached, caught = reached + band.share, caught + band.share * band.actual
        lift = [_times(caught, reached * found.actual), _share(caught, found.actual)] if result.positive else []
        rows.append(
            [f"{reached - band.share:z.0%} to {reached:.0%}", f"{band.predicted:.1%}", f"{band.actual:.1%}", *lift]
        )
    header = ["top rows", "predicted", "actual"]
    if not result.positive:
        caption = "The probability given to each row's likeliest class, and how often that class was right."
        return TextTable("Calibration", header, rows, caption=caption)
    caption = f"Rows by their probability of {result.positive}. Lift and found count from the top."
    return TextTable("Calibration and lift", [*header, "lift", "found"], rows, caption=caption)


def _deciles(result: Result, found: Diagnostics) -> TextTable:
    rows: list[list[str | Entry]] = []
    reached = 0.0
    for band in found.bands:
        rows.append([f"{reached:.0%} to {reached + band.share:.0%}", rounded(band.predicted), rounded(band.actual)])
        reached += band.share
    caption = f"Means of {result.dataset.target}, from the lowest predictions up, on {scored_rows(result, found)}."
    if found.actual > 0 and all(band.actual >= 0 for band in found.bands):
        caption += f" Predictions add up to {found.predicted / found.actual:.0%} of the actual total."
    footer: list[list[str | Entry]] = [["all", rounded(found.predicted), rounded(found.actual)]]
    return TextTable("Actual against predicted, by decile", ["rows", "predicted", "actual"], rows, footer, caption)


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "·"


def _times(own: float, usual: float) -> str:
    return f"{own / usual:.1f}×" if usual else "·"
