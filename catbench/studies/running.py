"""`cardinality`: run the study on the product's own encoders and runner."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from statistics import fmean
from typing import Any

import msgspec

from catbench.analysis.cells import make_cell
from catbench.config import make_settings
from catbench.encoders.registry import AUTO, resolve_method
from catbench.experiment.jobs import Job, Record
from catbench.experiment.runner import Runner, open_runner
from catbench.experiment.study import Study, Watcher
from catbench.features import FeaturePlan
from catbench.models.registry import Candidate
from catbench.objective import Objective
from catbench.settings import Settings
from catbench.studies.crossovers import find_crossovers
from catbench.studies.design import TREE, Design, make_design
from catbench.studies.outcome import Drawing, StudyCell, StudyResult
from catbench.studies.synthetic import Draw
from catbench.studies.trees import study_tree, tree_nodes, tree_size
from catbench.versions import library_versions

RUNNING_OPTIONS = ("seed", "jobs", "scheduler", "time_limit", "cache")
_DRAWN_LEVELS = 16


def cardinality(**options: Any) -> StudyResult:
    """Run the decision-tree study. `options` are the fields of `Design`, and seed, jobs, scheduler and time_limit."""
    settings = make_settings({name: options.pop(name, None) for name in RUNNING_OPTIONS})
    return run_study(make_design(options), settings)


@dataclass
class _Case:
    """One cell's jobs, and the records that have come back."""

    method: str
    candidate: Candidate
    levels: int
    positive: float
    records: list[Record] = field(default_factory=list)
    broken: bool = False

    def job(self, number: int, design: Design, objective: Objective, run: int, examine: Any) -> Job:
        """The job is labelled with the case's number, which its record carries back."""
        draw = Draw(design, self.levels, self.positive, objective.seed, run)
        return Job(
            str(number),
            FeaturePlan(self.method),
            draw.split(),
            (self.candidate,),
            objective,
            make_rows=draw.rows,
            examine=examine if self.candidate.label == TREE else None,
        )

    def cell(self) -> StudyCell:
        summary = msgspec.structs.asdict(make_cell(self.method, self.candidate.label, self.records))
        if summary["scores"] and self.records[0].examined:
            summary["leaves"], summary["depth"] = map(fmean, zip(*(r.examined for r in self.records), strict=True))
        return msgspec.convert(summary | {"levels": self.levels, "positive": self.positive}, StudyCell)


def run_study(design: Design, settings: Settings, watcher: Watcher | None = None) -> StudyResult:
    watcher, objective = watcher or Watcher(), Objective("accuracy", False, settings.seed)
    # Names are checked and expanded as they would be for a table of the user's own.
    example = Draw(design, design.levels[0], design.positive[0], settings.seed, 0).rows()
    names = Study(example, Settings(params=design.params), objective, watcher)
    methods, models = names.methods(design.methods), names.models(design.models)
    cases = [
        _Case(method, _tree_for(method, design, levels) if model.label == TREE else model, levels, positive)
        for model, positive, levels, method in product(models, design.positive, design.levels, methods)
    ]
    with open_runner(None, settings) as runner:
        _fill(cases, runner, design, objective, watcher)
        drawings = _drawings(methods, runner, design, objective) if any(m.label == TREE for m in models) else []
    result = StudyResult(
        settings=design,
        seed=settings.seed,
        versions=library_versions(),
        cells=[case.cell() for case in cases],
        drawings=drawings,
    )
    result.crossovers, result.seconds = find_crossovers(result), time.time() - watcher.started
    return result


def _tree_for(method: str, design: Design, levels: int) -> Candidate:
    native = method != AUTO and any(step.method.name == "native" for step in resolve_method(method))
    return study_tree(native, design.depth, levels)


def _fill(cases: list[_Case], runner: Runner, design: Design, objective: Objective, watcher: Watcher) -> None:
    def jobs() -> Iterator[Job]:
        # Run by run, so that progress is even and a busy moment slows every case alike.
        for run, (number, case) in product(range(design.runs), enumerate(cases)):
            if not case.broken:
                yield case.job(number, design, objective, run, tree_size)

    done, total = 0, design.runs * len(cases)
    for record in runner.run(jobs()):
        case = cases[int(record.method)]
        case.records.append(record)
        if not case.broken:
            case.broken = record.status != "ok"
            done += design.runs - len(case.records) + 1 if case.broken else 1
        watcher.progress(done, total)


def _drawings(methods: list[str], runner: Runner, design: Design, objective: Objective) -> list[Drawing]:
    """One tree for each method, on a table small enough to draw."""
    levels, positive = _DRAWN_LEVELS, design.positive[0]
    jobs = (
        _Case(method, _tree_for(method, design, levels), levels, positive).job(number, design, objective, 0, tree_nodes)
        for number, method in enumerate(methods)
    )
    roots = {int(record.method): record.examined for record in runner.run(jobs) if record.status == "ok"}
    return [Drawing(method=methods[n], levels=levels, positive=positive, root=roots[n]) for n in sorted(roots)]
