"""brms's program for mixture2p under CmdStan, as its cmdstanr backend would run it."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from bmmtools_cli.fit.engine import Chains, load_target
from bmmtools_cli.stages.fitting import cpu_seconds

# A larger share of the iterations is kept than brms's usual half.
CHAINS, WARMUP, DRAWS = 2, 200, 300


def compile_brms(layout, rscript):
    """A function from a seed to draws, as (term, chain, draw), and the CPU seconds of sampling."""
    [task] = layout.tasks
    with TemporaryDirectory() as name:
        folder = Path(name)
        trials = pl.DataFrame({"id": task.data.unit + 1, "error": task.data.rows["resp_error"]})
        trials.write_csv(folder / "trials.csv")
        subprocess.run([rscript, Path(__file__).with_name("mixture2p.R")], cwd=folder, check=True)
        data = json.loads((folder / "data.json").read_text())
        target = load_target("cmdstan", (folder / "program.stan").read_text(), data)

    def run(seed):
        begun = cpu_seconds()
        draws = target.sample(Chains(CHAINS, WARMUP, DRAWS, seed))
        seconds = cpu_seconds() - begun
        kappa, theta = (draws.variable(f"Intercept_{name}1") for name in ("kappa", "theta"))
        terms = [kappa, theta, draws.variable("sd_1"), draws.variable("sd_2")]
        terms += [kappa + draws.variable("r_1_kappa1_1"), theta + draws.variable("r_2_theta1_1")]
        return np.concatenate(terms, axis=2).transpose(2, 0, 1), seconds

    return run
