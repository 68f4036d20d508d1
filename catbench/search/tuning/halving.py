"""Give the trials to fewer and fewer pipelines, as the search shows which are ahead.

With `by_model`, a model goes on under all of its encodings or none, so that every encoding gets as many trials.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import count

from catbench.runner.experiment import Experiment
from catbench.runner.runner import Runner
from catbench.search.tuning.trials import Tuner, run_trials

_FIRST_TRIALS, _MORE_TRIALS = 2, 2  # The default and the likeliest start. After each halving, two more.
_FEWEST_PIPELINES = 2


def search(
    experiment: Experiment,
    runner: Runner,
    tuners: list[Tuner],
    trials: float,
    deadline: Callable[[], float | None],
    *,
    halving: bool,
    by_model: bool,
) -> None:
    """Each search ends with at most `trials`, and all end by the deadline."""
    try:
        if not by_model and deadline():  # The likeliest go first, so that even a short budget finishes some search.
            run_trials(experiment, runner, tuners[: runner.workers], min(_FIRST_TRIALS, trials), deadline)
        for done in count(_FIRST_TRIALS, _MORE_TRIALS):
            in_time = run_trials(experiment, runner, tuners, min(done, trials), deadline)
            if not in_time or done >= trials or all(tuner.exhausted for tuner in tuners):
                return
            if experiment.settings.time_budget is None:
                experiment.watcher.progress(done, trials)
            tuners = _better_half(tuners, by_model) if halving else tuners
    finally:
        # A trial that the clock cut off under one encoding is dropped under all of them.
        for group in _groups(tuners, by_model) if by_model else ():
            fewest = min((len(tuner.trials) for tuner in group if not tuner.exhausted), default=None)
            for tuner in group:
                tuner.trials = tuner.trials[:fewest]


def _better_half(tuners: list[Tuner], by_model: bool) -> list[Tuner]:
    groups = sorted(_groups(tuners, by_model), key=lambda group: min(tuner.loss for tuner in group))
    kept = max(math.ceil(len(groups) / 2), math.ceil(_FEWEST_PIPELINES / len(groups[0])))
    return [tuner for group in groups[:kept] for tuner in group]


def _groups(tuners: list[Tuner], by_model: bool) -> list[list[Tuner]]:
    groups: dict[object, list[Tuner]] = defaultdict(list)
    for tuner in tuners:
        groups[tuner.candidate.label if by_model else tuner].append(tuner)
    return list(groups.values())
