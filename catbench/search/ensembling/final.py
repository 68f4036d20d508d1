"""Fit the chosen members on all rows: once each, then again with other seeds while time remains."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from catbench.data.splits import all_rows
from catbench.encoders.registry import AUTO, resolve_method
from catbench.models.pipeline import Pipeline
from catbench.runner.experiment import Experiment
from catbench.runner.jobs import Job
from catbench.runner.runner import Runner
from catbench.search.ensembling.budget import Budget
from catbench.search.ensembling.members import Contender
from catbench.search.ensembling.trials import REFIT_COST

# The whole weight is spread over about this many fits. More would slow predictions and hardly improve them.
_FITS, _MOST_BAGS = 10, 4


def fit_members(
    experiment: Experiment, runner: Runner, budget: Budget, weights: dict[Contender, float]
) -> dict[Contender, list[Pipeline]]:
    """A member that is missing from the answer keeps its first fold's fit, which is the one that was scored."""
    # The score of a sample would not describe a fit on all rows.
    members = [member for member in sorted(weights, key=lambda member: -weights[member]) if not member.sample_rows]
    bags = {member: min(math.ceil(weights[member] * _FITS), _MOST_BAGS) for member in members}
    bagged = [member for member in members if budget.is_set and _is_random(experiment, member)]
    # With time for all, the longest go first so that the workers finish together. Otherwise the heaviest do.
    has_time = REFIT_COST * sum(member.seconds for member in members) < budget.work_left()
    order = [(member, 0) for member in (sorted(members, key=lambda own: -own.seconds) if has_time else members)]
    order += [(member, bag) for bag in range(1, _MOST_BAGS) for member in bagged if bag < bags[member]]

    def jobs() -> Iterator[Job]:
        split, objective = all_rows(experiment.dataset), experiment.objective
        for member, bag in order:
            if (REFIT_COST if bag else 1) * member.seconds < budget.left():
                options = {"keep_pipeline": True, "deadline": budget.deadline(), "owner": (member, bag)}
                job = experiment.job(member.method, split, [member.candidate], **options)
                yield replace(job, objective=structs.replace(objective, seed=(objective.seed + bag) % 2**31))

    fitted: dict[Contender, list[Pipeline]] = defaultdict(list)
    for record in sorted(runner.run(jobs()), key=lambda record: order.index(record.owner)):
        member, _ = record.owner
        if record.status == "ok":
            fitted[member].append(record.pipeline)
        elif record.status != "late":
            experiment.notice(
                f"{member.name} could not be fitted on all rows: {record.reason}. One fold's fit is kept."
            )
    return fitted


def _is_random(experiment: Experiment, member: Contender) -> bool:
    """Whether another seed gives another fit. Cross-fitting draws its folds."""
    if member.method == AUTO or ":" in member.method:  # Asking an imported encoder would run its code here.
        return member.first.family.is_random
    steps = resolve_method(member.method, experiment.settings.parameters)
    return member.first.family.is_random or any(step.method.needs_target for step in steps)
