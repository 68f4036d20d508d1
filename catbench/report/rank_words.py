"""What a ranking across data sets shows, in sentences."""

from catbench.base.text import counted, listed
from catbench.report.document import Sentence
from catbench.stats.estimates import ALPHA
from catbench.stats.ranks import Ranking

_ROUGH_BELOW = 6  # Data sets. With fewer, the χ² distribution is a poor fit to Friedman's statistic.


def rank_answer(ranking: Ranking, noun: str) -> list[Sentence]:
    names, means = ranking.names, ranking.means
    leaders = [name for name, mean in zip(names, means, strict=True) if mean == means[0]]
    if len(names) == 1:
        return [Sentence(f"Only {names[0]} has a score, so there is nothing to test.")]
    if ranking.p_value >= ALPHA:
        reading = f"These data sets do not show that the {noun}s differ."
    elif not ranking.is_worse(len(names) - 1):
        reading = f"The {noun}s are not all alike, but these data sets are too few to show which rank behind the best."
    elif tied := next((names[len(leaders) : last + 1] for first, last in ranking.groups() if first == 0), []):
        reading = f"The {noun}s differ. Cannot be told from the best: {listed(tied)}."
    else:
        reading = f"Every other {noun} ranks worse."
    best = f"Best {noun}: {listed(leaders)}, with a mean rank of {means[0]:.2f} among {len(names)}."
    return [Sentence(best, "best"), Sentence(f"{friedman_words(ranking)} {reading}")]


def friedman_words(ranking: Ranking) -> str:
    p_value = "p < 0.001" if ranking.p_value < 0.001 else f"p = {ranking.p_value:.3f}"
    return f"Friedman test: χ²({len(ranking.names) - 1}) = {ranking.statistic:.2f}, {p_value}."


def roughness(sets: int) -> list[Sentence]:
    rough = Sentence(f"With only {counted(sets, 'data set')}, the p-values are rough.", "faint")
    return [rough] if sets < _ROUGH_BELOW else []
