"""Smallest bulk ESS per CPU second: bmmtools beside hand-tuned NumPyro, on the same data.

    python -m benchmarks.speed [MODEL ...] [--designs 30x60 50x300] [--plain] [--no-numpyro]

Our time covers all of a cell but simulating: layout, Laplace pass, subset, sampling, checks,
diagnostics and summaries. NumPyro's covers sampling and the same diagnostics, not compilation.
"""

import os

# One core for both, and no idle threads of XLA on NumPyro's bill.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import argparse
import time
from dataclasses import replace
from importlib import import_module

import numpy as np

from benchmarks.studies import fit_timed, recovery_work, smallest_ess
from tests.fit.hard_cases import disagreement

FAMILIES = {
    "circular": ["mixture2p", "mixture3p", "imm", "sdm"],
    "counts": ["m3", "sdt_yn"],
    "response_times": ["ddm", "ezdm"],
    "discounting": ["dd_indifference"],
}
MODULES = {model: module for module, models in FAMILIES.items() for model in models}
CHAINS, WARMUP, DRAWS = 2, 300, 1000
# One short chain that is never extended, since a full plain fit can take an hour.
PLAIN = {"method": "plain", "chains": 1, "warmup": 150, "draws": 300, "min_ess": 1, "max_rhat": 99}


def numpyro_rate(name, fitted):
    """The better parameterisation's rate, its name, and the closer one's distance from us."""
    from benchmarks.baselines.sampler import run_numpyro

    layout = fitted.terms.layout
    [task] = layout.tasks
    prepare = import_module(f"benchmarks.baselines.{MODULES[name]}").LOG_LIKELIHOODS[name]
    log_lik = prepare(task.model, task.data.rows, task.data.unit)
    bound, results = fitted.posterior.subjects.bound, []
    for form in "centred", "non-centred":
        draws, seconds, _ = run_numpyro(
            layout, log_lik, bound, form == "centred", CHAINS, WARMUP, DRAWS
        )
        begun = time.process_time()
        ess = smallest_ess(draws)
        rate = ess / (seconds + time.process_time() - begun)
        z = disagreement(fitted.posterior.sample.terms, draws.reshape(len(draws), -1))
        results.append((rate, form, z))
    # The faster form can be the centred one even where it misses the small SDs.
    return *max(results)[:2], min(z for _, _, z in results)


def our_rate(model, design, **sampler):
    work = recovery_work({"model": model, "grid": design})
    fitted, seconds = fit_timed(replace(work, sampler=work.sampler.model_copy(update=sampler)))
    return fitted, seconds, fitted.posterior.sample.diagnostics.ess_bulk[:-1].min() / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODULES))
    parser.add_argument("--designs", nargs="+", default=["30x60", "50x300"])
    parser.add_argument("--plain", action="store_true", help="add plain non-centred Stan")
    parser.add_argument("--no-numpyro", action="store_true")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| model | design | s per fit | ESS/s | plain Stan | gain | NumPyro | form | ratio | z |")
    print("|---|---|--:|--:|--:|--:|--:|---|--:|--:|")
    ratios = []
    for model in options.models:
        # As in a worker, the program is parsed before the first fit that is timed.
        our_rate(model, {"n_subjects": 3, "n_trials": 20}, draws=50, min_ess=1, chains=1)
        for text in options.designs:
            design = dict(zip(["n_subjects", "n_trials"], map(int, text.split("x")), strict=True))
            fitted, seconds, rate = our_rate(model, design, min_ess=1500)
            cells = [model, text.replace("x", " × "), f"{seconds:.1f}", f"{rate:,.0f}", *[""] * 6]
            if options.plain:
                _, _, plain = our_rate(model, design, **PLAIN)
                cells[4:6] = f"{plain:.3g}", f"{rate / plain:,.0f}"
            if model in MODULES and not options.no_numpyro:
                theirs, form, z = numpyro_rate(model, fitted)
                ratios.append(rate / theirs)
                cells[6:] = f"{theirs:,.0f}", form, f"{ratios[-1]:.1f}", f"{z:.1f}"
            print(f"| {' | '.join(cells)} |", flush=True)
    if ratios:
        print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.1f}")


if __name__ == "__main__":
    main()
