"""The paper's figures beside ours, with corrected tests of the differences that it reports."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes

from catbench.base.results import Result
from catbench.report.chart import INK, Chart, add_legend, look, name_rows
from catbench.report.document import TextTable
from catbench.stats.estimates import Estimate, corrected, holm

METHODS = ("dbe", "ohe")
# The paper's Table 1, as (dbe, ohe).
PAPER = {
    "default": {
        "ridge": (0.209, 0.188),
        "enet": (0.211, 0.207),
        "knn": (0.180, 0.167),
        "svr": (0.398, 0.399),
        "mlp": (0.333, 0.678),
        "rf": (0.153, 0.145),
        "gbr": (0.140, 0.138),
        "xgboost": (0.145, 0.134),
    },
    "tuned": {
        "ridge": (0.209, 0.165),
        "enet": (0.190, 0.185),
        "knn": (0.174, 0.168),
        "svr": (0.177, 0.165),
        "mlp": (0.142, 0.134),
        "rf": (0.147, 0.144),
        "gbr": (0.138, 0.138),
        "xgboost": (0.144, 0.132),
    },
}
# Its Table 2, best first. The scores themselves are Kaggle's, on rows that have no public labels.
PAPER_ENSEMBLES = [("dbe", "weighted"), ("dbe", "mean"), ("ohe", "weighted"), ("ohe", "mean")]
_LONGEST_BAR = 0.75
_OPACITY = (1, 0.55)  # So that the two differ in grey print too.
_ON_BAR = [{"color": colour, "va": "center", "size": 7.5} for colour in ("white", INK)]


def change(estimate: Estimate) -> str:
    return f"{estimate.mean:+.4f} ± {estimate.reach():.4f}"


def score_table(experiment: str, result: Result) -> TextTable:
    models, paper, ours = _side_by_side(experiment, result)
    paper, ours = (np.concatenate([part, part.mean(axis=0, keepdims=True)]) for part in (paper, ours))
    estimates = [_corrected(dbe - ohe, result) for dbe, ohe in ours]
    p_values = [*holm(np.array([estimate.p_value for estimate in estimates[:-1]])), estimates[-1].p_value]
    *rows, average = (
        [name, *(f"{score:.3f}" for score in (*theirs, *own.mean(axis=1))), change(estimate), f"{p_value:.3f}"]
        for name, theirs, own, estimate, p_value in zip(
            [*models, "average"], paper, ours, estimates, p_values, strict=True
        )
    )
    header = ["model", "paper dbe", "paper ohe", "dbe", "ohe", "dbe − ohe", "p"]
    caption = f"RMSLE over {result.splits.count} splits, with corrected 95% intervals. The models' p-values are Holm's."
    return TextTable(f"Table 1, {experiment} parameters", header, rows, [average], caption)


def ensemble_tables(result: Result) -> list[TextTable]:
    scores = {(blend.method, blend.strategy): np.array(blend.scores) for blend in result.blends}
    ours = sorted(PAPER_ENSEMBLES, key=lambda key: scores[key].mean())
    rows = [
        [*key, str(place), str(ours.index(key) + 1), f"{scores[key].mean():.5f}"]
        for place, key in enumerate(PAPER_ENSEMBLES, start=1)
    ]
    pairs = {f"dbe − ohe, {name}": scores["dbe", name] - scores["ohe", name] for name in ("mean", "weighted")}
    pairs |= {f"weighted − mean, {name}": scores[name, "weighted"] - scores[name, "mean"] for name in METHODS}
    estimates = [_corrected(differences, result) for differences in pairs.values()]
    p_values = holm(np.array([estimate.p_value for estimate in estimates]))
    tests = [[name, change(e), f"{p:.3f}"] for name, e, p in zip(pairs, estimates, p_values, strict=True)]
    caption = f"Over {result.splits.count} folds, with corrected 95% intervals and Holm's p-values."
    return [
        TextTable("Table 2, by rank", ["encoding", "strategy", "paper", "ours", "our RMSLE"], rows, numeric_from=2),
        TextTable("Differences between the ensembles", ["pair", "difference", "p"], tests, caption=caption),
    ]


def bar_chart(experiment: str, result: Result) -> Chart:
    models, paper, scores = _side_by_side(experiment, result)
    means, published = scores.mean(axis=2), {"color": INK, "marker": "|", "markersize": 8, "markeredgewidth": 1.5}

    def draw(axes: Axes) -> None:
        for row, side in product(range(len(models)), range(len(METHODS))):
            y, mean = row + 0.4 * side - 0.2, means[row, side]
            length, cut = min(mean, _LONGEST_BAR), " (cut short)" * bool(mean > _LONGEST_BAR)
            axes.barh(y, length, 0.36, color=look(side)["color"], alpha=_OPACITY[side])
            axes.plot(paper[row, side], y, **published)
            axes.annotate(f"{mean:.3f}{cut}", (0, y), (3, -0.5), textcoords="offset points", **_ON_BAR[side])
        name_rows(axes, models, "mean RMSLE (lower is better)")
        keys = {name: look(side) | {"marker": "s", "alpha": _OPACITY[side]} for side, name in enumerate(METHODS)}
        add_legend(axes, keys | {"the paper's figure": published})

    caption = f"Ames, {result.splits.count} splits. In each pair, dbe is the upper bar."
    return Chart(experiment, f"RMSLE with {experiment} parameters", caption, draw, 0.9 + 0.36 * len(models))


def _side_by_side(experiment: str, result: Result) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The paper's models that we scored, its scores by model and method, and ours by model, method and split."""
    scores = {(cell.model, cell.method): cell.scores for cell in result.cells if cell.scores}
    models = [model for model in PAPER[experiment] if all((model, method) in scores for method in METHODS)]
    ours = [[scores[model, method] for method in METHODS] for model in models]
    return models, np.array([PAPER[experiment][model] for model in models]), np.array(ours)


def _corrected(differences: np.ndarray, result: Result) -> Estimate:
    return corrected(differences, result.splits.test_rows / result.splits.train_rows)
