"""What `check` shows of a plan."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from bmmtools_cli.design.experiment import Experiment
from bmmtools_cli.design.factors import crossing, pair_name, term_name, within
from bmmtools_cli.design.truth import Population
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.report.blocks import Block, exact, make_block
from bmmtools_cli.report.text_tables import as_terminal, paragraph
from bmmtools_cli.score.smallest import is_size
from bmmtools_cli.simulate.study import people_moments
from bmmtools_cli.stages.cell import Cell, Schedule
from bmmtools_cli.stages.recovery import Recovery

_TRUTHS_SHOWN = 6


def overview(plan: Path, schedule: Schedule) -> str:
    counts = Counter(cell.stage for cell in schedule.cells)
    cells = ", ".join(f"{count:,} {stage}" for stage, count in counts.items())
    heading = [f"{plan} is valid. Cells: {cells}.", *schedule.description]
    designs = [
        (cell, cell.work.experiment)
        for cell in schedule.cells
        if isinstance(cell.work, Recovery) and cell.replication == 1
    ]
    by_truth: dict[str, tuple[Cell, Experiment]] = {}
    for cell, experiment in designs:
        axes = [f"{k} = {exact(v)}" for k, v in cell.design.items() if not is_size(k)]
        by_truth.setdefault(f" at {', '.join(axes)}" if axes else "", (cell, experiment))
    blocks = [_groups([experiment for _, experiment in designs])]
    for where, (_, experiment) in list(by_truth.items())[:_TRUTHS_SHOWN]:
        if not all(source.constant for source in experiment.truth.sources()):
            where += ", drawn values at their medians"
        population = experiment.truth.realise(None)
        blocks += [show(experiment, population, where) for show in (_truths, _effects, _pairs)]
    tables = [as_terminal(block) for block in blocks if block]
    return "\n\n".join(["\n".join(map(paragraph, heading)), *tables])


def _block(title: str, rows: list[dict[str, object]], n_keys: int) -> Block | None:
    if not rows:
        return None
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return make_block(title, frame, frame.columns[:n_keys], frame.columns[n_keys:])


def _groups(experiments: list[Experiment]) -> Block | None:
    rows: dict[int, dict[str, object]] = {}
    for experiment in experiments:
        if len(experiment.group_sizes) > 1:
            names = [",".join(group.values()) for group in experiment.truth.groups]
            total, sizes = int(experiment.group_sizes.sum()), experiment.group_sizes.tolist()
            rows[total] = {"n_subjects": total, **dict(zip(names, sizes, strict=True))}
    return _block("Group sizes", list(rows.values()), 1)


def _truths(experiment: Experiment, population: Population, where: str) -> Block | None:
    truth = experiment.truth
    rows: dict[str, dict[str, object]] = {}
    for column, variable in enumerate(truth.variables):
        for index, group in enumerate(truth.groups):
            levels = variable.cell | group
            cell = {name: levels[name] for name in truth.mentioned[variable.stem]}
            name, link = term_name(variable.stem, experiment.factors, cell), variable.parameter.link
            mean = float(population.mean[index, column])
            rows[name] = {
                "term": name,
                "link": link,
                "value": None if link == "softmax" else float(LINKS[link].inverse(mean)),
                "link_value": mean,
                "sd": float(population.sd[index, column]),
            }
    return _block(f"Truth{where}", list(rows.values()), 2)


def _effects(experiment: Experiment, population: Population, where: str) -> Block | None:
    """An effect's SD is that of one person's own contrast over their conditions."""
    truth, factors = experiment.truth, experiment.factors
    mean, covariance = people_moments(experiment, population)
    rows: list[dict[str, object]] = []
    for name, effect in experiment.fit.effects.items():
        cells = crossing(factors, [name for name in factors if not factors[name].between])
        own = np.zeros(mean.shape[1])
        for column, variable in enumerate(truth.variables):
            applying = [cell for cell in cells if within(variable.cell, cell)]
            own[column] = sum(
                effect.weight(factors, x) for x in applying if variable.stem == effect.of
            )
        groups = np.array([effect.weight(factors, group) for group in truth.groups])
        value = round(float(groups @ mean @ own), 12)
        sd = float(np.sqrt(np.abs(own @ covariance @ own)[groups != 0].mean()))
        rows.append({"effect": name, "of": effect.of, "link_value": value, "sd": round(sd, 6)})
    return _block(f"Effects{where}", rows, 2)


def _pairs(experiment: Experiment, population: Population, where: str) -> Block | None:
    names = [*(variable.name for variable in experiment.truth.variables), *experiment.covariates]
    rows: list[dict[str, object]] = [
        {"pair": pair_name(names[i], names[j]), "r": float(population.correlation[i, j])}
        for i, j in np.argwhere(np.triu(population.correlation, 1))
    ]
    return _block(f"Correlations{where}", rows, 1)
