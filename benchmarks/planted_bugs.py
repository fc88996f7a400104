"""Calibrate Stan programs with planted bugs, each beside its sound twin, and print a table.

    python benchmarks/planted_bugs.py FOLDER [--workers N] [--only NAME ...]

The bugs are those that Modrák et al. (2023), the R package SBC and sbcrs use as examples.
The exit status is 1 if a bug passes or a sound twin does not.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from bmmtools_cli import api
from bmmtools_cli.report.calibration import judge
from bmmtools_cli.report.results import Results
from bmmtools_cli.run_folder import open_run


@dataclass(frozen=True)
class Case:
    """Replacing `right` by `wrong`, in whichever file has it, plants the bug."""

    stan: str
    python: str
    right: str
    wrong: str
    simulations: int
    rank_draws: int = 99


IMPORTS = "import numpy as np\nfrom scipy import special\n"

GAMMA = (
    """
data { vector[40] y; }
parameters { real<lower=0> shape; real<lower=0> scale; }
model { shape ~ lognormal(0, 1); scale ~ lognormal(0, 1.5); y ~ gamma(shape, 1 / scale); }
""",
    """
def simulate(rng):
    shape, scale = rng.lognormal(0, [1, 1.5])
    return {"shape": shape, "scale": scale}, {"y": rng.gamma(shape, scale, 40)}

def log_lik(values, data):
    shape, z = values["shape"], data["y"] / values["scale"]
    return (shape - 1) * np.log(z) - z - np.log(values["scale"]) - special.gammaln(shape)
""",
)
REGRESSION = (
    """
data { matrix[100, 2] x; vector[100] y; }
parameters { real a; vector[2] b; real<lower=0> sigma; }
model {
  vector[100] mu = rep_vector(a, 100);
  for (i in 1:100) for (j in 1:2) mu[i] += b[j] * x[i, j];
  a ~ normal(0, 5); b ~ normal(0, 1); sigma ~ normal(0, 2);
  y ~ normal(mu, sigma);
}
""",
    """
def simulate(rng):
    a, b, sigma = rng.normal(0, 5), rng.normal(0, 1, 2), abs(rng.normal(0, 2))
    x = rng.normal(size=(100, 2))
    return {"a": a, "b": b, "sigma": sigma}, {"x": x, "y": rng.normal(a + x @ b, sigma)}

def log_lik(values, data):
    z = (data["y"] - values["a"] - data["x"] @ values["b"]) / values["sigma"]
    return -z**2 / 2 - np.log(values["sigma"])
""",
)
MEAN = (
    """
data { vector[10] y; }
parameters { real mu; }
model { mu ~ std_normal(); y ~ normal(mu, 1); }
""",
    """
def simulate(rng):
    mu = rng.normal()
    return {"mu": mu}, {"y": rng.normal(mu, 1, 10)}

def log_lik(values, data):
    return -(data["y"] - values["mu"]) ** 2 / 2
""",
)
ON_THE_DATA = 'def reject(data):\n    return data["y"].mean() < 0\n'
ON_THE_TRUTH = """
def simulate(rng, unselected=simulate):
    while (drawn := unselected(rng))[0]["mu"] < 0:
        pass
    return drawn
"""
BIVARIATE = (
    """
data { row_vector[2] total; cov_matrix[2] sigma; }
parameters { row_vector[2] mu; }
model { mu ~ multi_normal(total / 4, sigma / 4); }
""",
    """
SIGMA = np.array([[1, 0.8], [0.8, 1]])

def simulate(rng):
    mu = rng.multivariate_normal([0, 0], SIGMA)
    y = rng.multivariate_normal(mu, SIGMA, 3)
    return {"mu": mu}, {"y": y, "total": y.sum(axis=0), "sigma": SIGMA}

def log_lik(values, data):
    error = data["y"] - values["mu"]
    return -np.sum(error @ np.linalg.inv(SIGMA) * error, axis=1) / 2
""",
)
CHANGE_POINT = (
    """
data { array[5] int y; }
parameters { real<lower=0> early; real<lower=0> late; }
transformed parameters {
  vector[5] fit = rep_vector(0, 5);
  for (s in 1:5) for (t in 1:5) fit[s] += poisson_lpmf(y[t] | t < s ? early : late);
}
model { early ~ exponential(0.5); late ~ exponential(0.1); target += log_sum_exp(fit); }
generated quantities { int change = categorical_logit_rng(fit); }
""",
    """
def rates(values):
    return np.where(np.arange(1, 6) < values["change"], values["early"], values["late"])

def simulate(rng):
    truth = {"early": rng.exponential(2), "late": rng.exponential(10), "change": rng.integers(1, 6)}
    return truth, {"y": rng.poisson(rates(truth))}

def log_lik(values, data):
    return data["y"] * np.log(rates(values)) - rates(values)
""",
)
JACOBIAN = (
    """
data { vector[10] y; }
parameters { real<lower=0> theta; }
model { target += std_normal_lpdf(log(theta)) - log(theta); y ~ normal(log(theta), 1); }
generated quantities { real mu = log(theta); }
""",
    MEAN[1],
)
FUNNEL = (
    """
parameters { real v; vector<multiplier=exp(v / 2)>[9] x; }
model { v ~ normal(0, 3); x ~ normal(0, exp(v / 2)); }
""",
    """
def simulate(rng):
    v = rng.normal(0, 3)
    return {"v": v, "x": rng.normal(0, np.exp(v / 2), 9)}, {}
""",
)
LIKELIHOOD = "y ~ normal(mu, 1);"
CASES = {
    "scale-for-rate": Case(*GAMMA, "1 / scale", "scale", 10),
    "wrong-index": Case(*REGRESSION, "x[i, j]", "x[j, j]", 10),
    "no-likelihood": Case(*MEAN, LIKELIHOOD, "", 200),
    "half-the-data": Case(*MEAN, LIKELIHOOD, "y[1:5] ~ normal(mu, 1);", 200),
    "no-correlation": Case(
        *BIVARIATE, "multi_normal(total / 4, sigma / 4)", "normal(total / 4, 0.5)", 400
    ),
    "change-point-off-by-one": Case(*CHANGE_POINT, "t < s ?", "t <= s ?", 30),
    "rejection-on-the-truth": Case(MEAN[0], MEAN[1] + ON_THE_DATA, ON_THE_DATA, ON_THE_TRUTH, 400),
    "no-jacobian": Case(*JACOBIAN, " - log(theta)", "", 400),
    "centred-funnel": Case(*FUNNEL, "<multiplier=exp(v / 2)>", "", 256, 50),
}


def calibrate(folder: Path, case: Case, planted: bool, workers: int | None):
    folder.mkdir(parents=True, exist_ok=True)
    assert case.right in case.stan + case.python
    for name, text in ("model.stan", case.stan), ("model.py", IMPORTS + case.python):
        (folder / name).write_text(text.replace(case.right, case.wrong) if planted else text)
    (folder / "plan.yaml").write_text(
        "seed: 2026\nmodel: {stan: model.stan, simulator: model.py}\n"
        f"sbc: {{simulations: {case.simulations}, rank_draws: {case.rank_draws}}}\n"
    )
    run = api.run(folder / "plan.yaml", folder / "run", workers=workers, quiet=True)
    return judge(Results(open_run(run), "sbc"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    print(
        "| bug | simulations | verdict | quantities that fail | sound twin |\n|---|--:|---|---|---|"
    )
    as_expected = True
    for name in arguments.only:
        case, folder = CASES[name], arguments.folder / name
        bug = calibrate(folder / "planted", case, True, arguments.workers)
        twin = calibrate(folder / "sound", case, False, arguments.workers).verdict.status
        failing = ", ".join(bug.tests.filter(passed=False)["term"]) or "none"
        print(
            f"| {name} | {case.simulations} | {bug.verdict.status} | {failing} | {twin} |",
            flush=True,
        )
        as_expected &= bug.verdict.status != "passed" and twin == "passed"
    return int(not as_expected)


if __name__ == "__main__":
    sys.exit(main())
