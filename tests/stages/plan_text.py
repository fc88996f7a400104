"""The helpers of in_process, for plans that are written as YAML."""

from bmmtools_cli.plan.yaml_reader import load_yaml
from bmmtools_cli.report.results import Results, stages_of
from tests.stages import in_process

QUICK = "sampler: {chains: 2, draws: 400, min_ess: 100}\n"


def cells_of(text, folder):
    return in_process.cells_of(folder, **load_yaml(text)[0])


def run_here(text, folder, *compute):
    """The results of the plan's last stage."""
    run = in_process.run_here(folder, *compute, **load_yaml(text)[0])
    return Results(run, stages_of(run)[-1])
