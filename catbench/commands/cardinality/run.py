"""`cardinality`: run the study on the product's own encoders and runner."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations, product, takewhile
from statistics import fmean
from typing import Any, Unpack

import msgspec
import numpy as np

from catbench.base.config import make_settings
from catbench.base.options import CardinalityOptions, with_keywords
from catbench.base.settings import Settings
from catbench.base.study import TREE, Crossover, Design, Drawing, StudyCell, StudyResult, make_design
from catbench.base.versions import library_versions
from catbench.commands.cardinality.synthetic import Draw
from catbench.commands.cardinality.trees import study_tree, tree_nodes, tree_size
from catbench.encoders.features import FeaturePlan
from catbench.encoders.registry import AUTO, resolve_method, resolve_methods
from catbench.models.objective import Objective
from catbench.models.registry import Candidate, resolve_models
from catbench.runner.experiment import Watcher
from catbench.runner.jobs import Job
from catbench.runner.records import Record, make_cell
from catbench.runner.runner import Runner, open_runner
from catbench.stats.estimates import paired

_DRAWN_LEVELS = 16


@with_keywords
def cardinality(**options: Unpack[CardinalityOptions]) -> StudyResult:
    """Run the decision-tree study. Keywords are those of `catbench cardinality`."""
    running = {name: value for name, value in options.items() if name in Settings.__struct_fields__}
    design = {name: value for name, value in options.items() if name in Design.__struct_fields__ or name not in running}
    return run_study(
        make_design(design), make_settings({name: running[name] for name in running.keys() - design.keys()})
    )


@dataclass
class _Case:
    """One cell's jobs, and the records that have come back."""

    method: str
    candidate: Candidate
    levels: int
    positive: float
    records: list[Record] = field(default_factory=list)
    broken: bool = False

    def job(self, design: Design, objective: Objective, run: int, examine: Any) -> Job:
        draw = Draw(design, self.levels, self.positive, objective.seed, run)
        return Job(
            self.method,
            FeaturePlan(self.method),
            draw.split(),
            (self.candidate,),
            objective,
            make_rows=draw.rows,
            owner=self,
            examine=examine if self.candidate.label == TREE else None,
        )

    def cell(self, objective: Objective) -> StudyCell:
        summary = msgspec.structs.asdict(make_cell(self.method, self.candidate.label, self.records, objective.metric))
        if summary["scores"] and self.records[0].examined:
            summary["leaves"], summary["depth"] = map(fmean, zip(*(r.examined for r in self.records), strict=True))
        return msgspec.convert(summary | {"levels": self.levels, "positive": self.positive}, StudyCell)


def run_study(design: Design, settings: Settings, watcher: Watcher | None = None) -> StudyResult:
    watcher, objective = watcher or Watcher(), Objective("accuracy", False, settings.seed)
    methods, models = resolve_methods(design.methods), resolve_models(design.models, design.params, ["0", "1"])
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
        cells=[case.cell(objective) for case in cases],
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
        for run, case in product(range(design.runs), cases):
            if not case.broken:
                yield case.job(design, objective, run, tree_size)

    done, total = 0, design.runs * len(cases)
    for record in runner.run(jobs()):
        case = record.owner
        case.records.append(record)
        if not case.broken:
            case.broken = record.status != "ok"
            done += design.runs - len(case.records) + 1 if case.broken else 1
        watcher.progress(done, total)


def _drawings(methods: list[str], runner: Runner, design: Design, objective: Objective) -> list[Drawing]:
    """One tree for each method, on a table small enough to draw."""
    levels, positive = _DRAWN_LEVELS, design.positive[0]
    jobs = (
        _Case(method, _tree_for(method, design, levels), levels, positive).job(design, objective, 0, tree_nodes)
        for method in methods
    )
    roots = {record.method: record.examined for record in runner.run(jobs) if record.status == "ok"}
    return [
        Drawing(method=name, levels=levels, positive=positive, root=roots[name]) for name in methods if name in roots
    ]


def find_crossovers(result: StudyResult) -> list[Crossover]:
    found = []
    pairs = permutations(result.methods, 2)
    for model, (method, other), positive in product(result.models, pairs, result.shares):
        own, theirs = (
            {cell.levels: cell for cell in result.scored(model=model, method=name, positive=positive)}
            for name in (method, other)
        )
        largest_first = [(own[n], theirs[n]) for n in sorted(own.keys() & theirs.keys(), reverse=True)]
        if streak := list(takewhile(lambda cells: _is_behind(*cells), largest_first)):
            levels = streak[-1][0].levels
            found.append(Crossover(model=model, positive=positive, method=method, behind=other, levels=levels))
    return sorted(found, key=lambda crossover: crossover.levels)


def _is_behind(cell: StudyCell, other: StudyCell) -> bool:
    # Runs share no rows, so the plain paired test is right and needs no correction for overlap.
    estimate = paired(np.array(cell.scores), np.array(other.scores), overlap=0)
    return estimate is not None and estimate.interval[1] < 0
