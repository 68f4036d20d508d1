"""Fit the chosen members on all rows: once each, then again with other seeds while time remains."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from catbench.base.errors import CatbenchError
from catbench.base.text import counted
from catbench.data.splits import all_rows
from catbench.models.pipeline import Pipeline
from catbench.runner.jobs import Job
from catbench.runner.runner import Runner
from catbench.search.ensembling.budget import bags, some_rows
from catbench.search.ensembling.members import Contender
from catbench.search.ensembling.trials import Trials

_FEWEST_ROWS = 10_000
_GRACE = 0.07  # Of the budget: how far a member's first fit may run over.


def fit_members(trials: Trials, runner: Runner, weights: dict[Contender, float]) -> dict[Contender, list[Pipeline]]:
    """Under a time budget, members that the time does not allow are missing from the answer."""
    experiment, budget = trials.experiment, trials.budget
    members, split = sorted(weights, key=lambda member: -weights[member]), all_rows(experiment.dataset)
    seconds = {member: trials.final_seconds(member) for member in members}
    if budget:
        members = _affordable(members, seconds, max(budget.left(), 0) + _GRACE * budget.seconds, budget.workers)
        share = max(budget.left(), 0) / seconds[members[0]]
        if len(rows := some_rows(experiment, max(share * len(experiment.dataset), _FEWEST_ROWS))) < len(
            experiment.dataset
        ):
            split = replace(split, train=rows)
            experiment.notice(
                f"The time budget allowed a final fit on only {counted(len(rows), 'row')}. More time uses all."
            )
    repeats = {member: bags(weights[member]) if budget and _is_random(member) else 1 for member in members}
    # The longest first, so that the workers finish together.
    order = [(member, 0) for member in sorted(members, key=lambda member: -seconds[member])]
    order += [(member, bag) for bag in range(1, max(repeats.values())) for member in members if bag < repeats[member]]

    def jobs() -> Iterator[Job]:
        for member, bag in order:
            if budget and bag and seconds[member] > budget.end - time.time():
                continue
            needed = not budget or (member is members[0] and not bag)
            deadline = None if needed or not budget else budget.end + _GRACE * budget.seconds * (not bag)
            job = experiment.job(
                member.method, split, [member.candidate], keep_pipeline=True, deadline=deadline, owner=(member, bag)
            )
            yield replace(
                job, objective=structs.replace(experiment.objective, seed=(experiment.objective.seed + bag) % 2**31)
            )

    fitted: dict[Contender, list[Pipeline]] = defaultdict(list)
    problems = []
    for record in sorted(runner.run(jobs()), key=lambda record: order.index(record.owner)):
        member, _ = record.owner
        if record.status == "ok":
            fitted[member].append(record.pipeline)
        elif record.status != "late":
            problems.append(f"{' + '.join(member.key)} could not be fitted on all rows: {record.reason}")
    if not fitted:
        raise CatbenchError(f"{problems[0]}. Choose other --methods or --models.")
    for problem in problems:
        experiment.notice(f"{problem}. It is left out.")
    return fitted


def _affordable(
    members: list[Contender], seconds: dict[Contender, float], time_left: float, workers: int
) -> list[Contender]:
    """The heaviest member, and as many of the next as fit."""
    loads, chosen = np.zeros(workers), list[Contender]()
    for member in members:
        if not chosen or loads.min() + seconds[member] <= time_left:
            loads[loads.argmin()] += seconds[member]
            chosen.append(member)
    return chosen


def _is_random(member: Contender) -> bool:
    """Whether another seed gives another fit."""
    return member.base.name not in ("ridge", "enet", "knn", "svr") or "target" in member.method
