"""Gates and shifts as tables and sentences."""

from catbench.base.results import Check, Result
from catbench.base.text import listed
from catbench.report.document import Block, Entry, Sentence, TextTable
from catbench.report.precision import Precision
from catbench.stats.gates import TOO_FEW


def evaluation_blocks(result: Result) -> list[Block]:
    (cell,), show = result.cells, Precision.of(result)
    blocks: list[Block] = []
    if cell.mean is None:
        failed = cell.status == "failed"
        blocks.append(
            Sentence(
                f"{'Failed' if failed else 'No score for'} {cell.name}: {cell.reason}.", "bad" if failed else "plain"
            )
        )
    else:
        score = f"{cell.name}, {result.scoring.title} {show.with_spread(cell.mean, cell.std)}."
        blocks.append(Sentence(f"{score} A constant prediction scores {show.score(result.constant)}.", "best"))
    if result.shifts:
        rows: list[list[str | Entry]] = [[shift.what, shift.message] for shift in result.shifts]
        blocks.append(TextTable("Shifted since training", ["what", "how"], rows, numeric_from=None))
    else:
        blocks.append(Sentence("No shift since training in kinds, gaps, levels, numbers, duplicates or the target."))
    return blocks


def gate_blocks(result: Result) -> list[Block]:
    if not result.checks:
        return []
    show, failed = Precision.of(result), [check for check in result.checks if not check.passed]
    rows = [_row(check, show) for check in result.checks]
    own = result.command == "evaluate" and not result.settings.get("baseline")
    header = ["check", "baseline", "now", "loss", "95% interval", "result"]
    against = "the model's held-out score" if own else result.settings.get("baseline")
    compared = [check for check in result.checks if check.change is not None and check.name != "constant"]
    table = TextTable(f"Gate: against {against}" if compared else "Gate", header, rows, [], _rule(result, compared))
    if failed:
        return [table, Sentence(f"Gate failed: {listed((f'{c.name} ({c.reason})' for c in failed), 5)}.", "bad")]
    if not result.passed:
        return [table, Sentence("The checks passed, but a pipeline failed to run.", "bad")]
    if untold := [check for check in result.checks if check.reason == TOO_FEW]:
        return [table, Sentence(f"Gate passed, but {_doubt(result, untold)}. Bring more rows.")]
    return [table, Sentence("Gate passed.", "best")]


def _doubt(result: Result, untold: list[Check]) -> str:
    if result.command != "evaluate":
        return f"the data is too small to tell whether the loss has risen for {listed((c.name for c in untold), 5)}"
    question = "beats a constant" if untold[0].name == "constant" else "has got worse"
    return f"the batch is too small to tell whether the model {question}"


def _row(check: Check, show: Precision) -> list[str | Entry]:
    scores = ("" if value is None else show.score(value) for value in (check.reference, check.score))
    interval = f"{_share(check.interval[0])} to {_share(check.interval[1])}" if check.interval else ""
    change = "" if check.change is None else _share(check.change)
    return [check.name, *scores, change, interval, Entry(check.reason, "plain" if check.passed else "bad")]


def _share(value: float) -> str:
    return f"{value:+z.{1 if abs(value) < 0.1 else 0}%}" if abs(value) < 100 else f"{value:+.0e}×"


def _rule(result: Result, compared: list[Check]) -> str:
    if not compared:
        return ""
    rule = f"A loss of over {result.settings['tolerance'] * 100:g}% fails"
    if all(check.paired for check in compared):
        rough = any(check.reason == "within noise" for check in compared)
        return f"Paired on the same rows. {rule}{', or beyond noise where a cell stopped early' if rough else ''}."
    return f"Unpaired, as the rows or splits differ. {rule} if it is beyond noise."
