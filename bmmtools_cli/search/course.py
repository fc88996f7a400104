"""From a plan and a request to the lines of designs that are searched, before any fit."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bmmtools_cli.design.experiment import Experiment, resolve_experiment
from bmmtools_cli.design.factors import between_factors, crossing
from bmmtools_cli.errors import InputError, PlanError
from bmmtools_cli.plan.grid import Design, list_designs
from bmmtools_cli.plan.targets import Target
from bmmtools_cli.report.questions import choose_axes, choose_targets, resolve_targets
from bmmtools_cli.report.results import design_frame
from bmmtools_cli.score.smallest import counts_trials, is_size
from bmmtools_cli.search.fits import summarize_rows
from bmmtools_cli.search.line import ladder
from bmmtools_cli.search.request import Costs, SearchRequest
from bmmtools_cli.stages.programs import is_program
from bmmtools_cli.stages.recovery import recovery_work
from bmmtools_cli.stages.setup import Setup

_SUBJECTS, _TRIALS = (10, 500), (10, 1000)
_FEWEST_PER_GROUP = 4
_START = 50
_FRONTIER = (0.25, 0.5, 1, 2, 4)  # times the plan's size, where it lists fewer than three


@dataclass(frozen=True)
class Course:
    """One answer's designs: `rest` with `along` from `sizes`, and `held_axis` from `held`."""

    setup: Setup
    rest: Design
    along: str
    sizes: list[int]
    start: float
    # "drawn" and "point" where the plan's truth is uncertain.
    truth: str | None = None
    held_axis: str | None = None
    held: Sequence[int] = ()

    def design(self, size: int, held: int | None = None) -> Design:
        design = self.rest | {self.along: size}
        return design | {self.held_axis: held} if self.held_axis and held else design

    def experiment(self, size: int, held: int | None = None) -> Experiment:
        return resolve_experiment(self.setup.plan, self.setup.base_dir, self.design(size, held))

    def cost(self, costs: Costs, held: int, size: float) -> float:
        experiment = self.experiment(round(size), held)
        trials = sum(
            (task.n_trials or 0) * len(crossing(experiment.factors, task.within))
            for task in experiment.tasks
        )
        return int(experiment.group_sizes.sum()) * (costs.subject + costs.trial * trials)


def plan_courses(setup: Setup, request: SearchRequest) -> tuple[list[Target], list[Course]]:
    plan = setup.plan
    if is_program(plan):
        raise PlanError(
            ("model",),
            "A search varies subjects and trials, which a Stan program need not have. "
            "Run a grid and use smallest-design.",
        )
    if plan.grid is None:
        raise PlanError(
            (), "A search starts from a design. Add one: grid: {n_subjects: 40, n_trials: 100}."
        )
    if plan.subjects == "fixed":
        raise PlanError(
            ("subjects",), "A search needs new people in each replication. Remove this."
        )
    targets = choose_targets(request.question, plan.model_dump(mode="json"))
    designs = list_designs(plan.grid)
    asked = resolve_targets(targets, unfitted_summary(setup, designs[-1]))
    along = request.question.along
    if along is None:
        frame = design_frame([str(index) for index in range(len(designs))], designs)
        sizes = frame.select("condition", *filter(is_size, frame.columns)).head(1)
        along, _ = choose_axes(request.question, sizes, asked)
    if not is_size(along):
        raise InputError(f"--along is '{along}'. A search runs along n_subjects or n_trials.")
    held_axis = _other_size(along, designs) if request.costs else None
    groups: dict[tuple[tuple[str, object], ...], list[Design]] = {}
    for design in designs:
        rest = tuple(entry for entry in design.items() if entry[0] not in (along, held_axis))
        groups.setdefault(rest, []).append(design)
    return targets, [
        course
        for group in groups.values()
        for course in _courses(setup, group, along, held_axis, request.range)
    ]


def unfitted_summary(setup: Setup, design: Design) -> pl.DataFrame:
    """A summary with the design's terms and no values."""
    (work,) = recovery_work(setup, design, [1])
    rows = work.record_failure("").with_columns(replication=pl.lit(1))
    return summarize_rows(rows, setup.plan.model_dump(mode="json"), "link")


def _other_size(along: str, designs: list[Design]) -> str:
    if along != "n_subjects":
        return "n_subjects"
    axes = {axis for design in designs for axis in design if counts_trials(axis)}
    if len(axes) != 1 or not all(axes <= design.keys() for design in designs):
        raise InputError(
            "Costs weigh subjects against one number of trials. Give every design of the grid "
            "n_trials, or name the trials to search with --along."
        )
    return axes.pop()


def _courses(
    setup: Setup,
    designs: list[Design],
    along: str,
    held_axis: str | None,
    limits: tuple[int, int] | None,
) -> list[Course]:
    experiment = resolve_experiment(setup.plan, setup.base_dir, designs[0])
    planned = [int(design[along]) for design in designs if along in design] or [_START]
    low, high = _usual_range(along, experiment)
    low, high = limits or (min(low, *planned), max(high, *planned))
    rest = {axis: x for axis, x in designs[0].items() if axis not in (along, held_axis)}
    sizes = ladder(low, high, _step(along, experiment))
    course = Course(setup, rest, along, sizes, statistics.median_low(planned))
    if held_axis:
        held = sorted({int(design[held_axis]) for design in designs})
        if len(held) < 3:
            step, least = _step(held_axis, experiment), _usual_range(held_axis, experiment)[0]
            spread = {round(held[0] * factor / step) * step for factor in _FRONTIER}
            held = sorted({*held, *(size for size in spread if size >= least)})
        course = replace(course, held_axis=held_axis, held=held)
    _check_ends(course)
    if all(source.constant for source in experiment.truth.sources()):
        return [course]
    point = replace(course, setup=replace(setup, point_truth=True), truth="point")
    return [replace(course, truth="drawn"), point]


def _check_ends(course: Course) -> None:
    ends = []
    for size in (course.sizes[0], course.sizes[-1]):
        try:
            ends.append(course.experiment(size, max(course.held, default=None)))
        except PlanError as error:
            raise InputError(
                f"A search cannot take {course.along} to {size}. {error.message} "
                "Choose another --range or --along."
            ) from None
    first, last = ([end.group_sizes.sum(), *(x.n_trials for x in end.tasks)] for end in ends)
    if first == last:
        raise InputError(
            f"--along: {course.along} changes nothing, as every component has its own. "
            "Name one component's, such as --along NAME/n_trials."
        )


def _usual_range(axis: str, experiment: Experiment) -> tuple[int, int]:
    if axis != "n_subjects":
        return _TRIALS
    step = _step(axis, experiment)
    least = max(_SUBJECTS[0], _FEWEST_PER_GROUP * max(len(experiment.group_sizes), step))
    return -(-least // step) * step, max(_SUBJECTS[1] // step * step, 10 * least)


def _step(axis: str, experiment: Experiment) -> int:
    """The fewest subjects that divide into the groups as allocated."""
    shares = np.ones(1)
    for name in between_factors(experiment.factors) if axis == "n_subjects" else ():
        shares = np.outer(shares, experiment.factors[name].allocation).ravel()
    shares = shares / shares.sum()
    return next((n for n in range(1, 13) if np.allclose(n * shares, (n * shares).round())), 1)
