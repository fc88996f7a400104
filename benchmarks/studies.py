"""What the benchmarks share: one cell of a plan and its time."""

from dataclasses import replace
from pathlib import Path

from bmmtools_cli.fit.diagnostics import diagnose
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.stages.fitting import cpu_seconds
from bmmtools_cli.stages.recovery import planned_work
from bmmtools_cli.stages.setup import Setup


def recovery_work(plan):
    """The first cell of a plan that is given as a dict."""
    return planned_work(Setup(Plan.model_validate(plan), Path()))[0][1][0]


def fit_timed(work, sampler_seed=1):
    simulation = work.simulate()
    work = replace(work, replication=sampler_seed)
    begun = cpu_seconds()
    fits = work.fit(simulation)
    work.rows(simulation, fits)
    [fitted] = fits.main.values()
    assert fitted.posterior, fitted.facts["error"]
    return fitted, cpu_seconds() - begun


def smallest_ess(draws):
    return diagnose(draws).ess_bulk.min()
