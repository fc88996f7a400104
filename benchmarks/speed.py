"""Smallest bulk ESS per CPU second: bmmtools beside a rival, on the same data.

    python -m benchmarks.speed [MODEL ...] [--designs 30x60 50x300] [--against numpyro]

A MODEL is a name, or a mapping such as '{name: imm, set_size: 6}'. Our time covers all of a cell
but simulating: layout, Laplace pass, subset, sampling, checks, diagnostics and summaries. A
rival's covers sampling and the same diagnostics, not compilation.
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
import yaml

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
# The two alternate, for as many rounds as the rival runs in this time.
ROUND_SECONDS, MOST_ROUNDS = 20, 7
# One short chain that is never extended, since a full plain fit can take an hour.
PLAIN = {"method": "plain", "chains": 1, "warmup": 150, "draws": 300, "min_ess": 1, "max_rhat": 99}


def numpyro_runs(work, fitted, options):
    # Not lazy: it turns on float64, which the likelihood needs when it is prepared.
    from benchmarks.baselines.sampler import compile_numpyro

    layout = fitted.terms.layout
    [task] = layout.tasks
    module = import_module(f"benchmarks.baselines.{MODULES[task.model.name]}")
    log_lik = module.LOG_LIKELIHOODS[task.model.name](task.model, task.data.rows, task.data.unit)
    bound = fitted.posterior.subjects.bound
    return {
        form: compile_numpyro(layout, log_lik, bound, form == "centred", CHAINS, WARMUP, DRAWS)
        for form in ("centred", "non-centred")
    }


def brms_runs(work, fitted, options):
    from benchmarks.baselines.brms import compile_brms

    return {"non-centred": compile_brms(fitted.terms.layout, options.rscript)}


def plain_runs(work, fitted, options):
    def run(seed):
        plain, seconds = fit_timed(with_sampler(work, **PLAIN), seed)
        return plain.posterior.sample.terms[:, None, :], seconds

    return {"non-centred": run}


RIVALS = {"numpyro": numpyro_runs, "brms": brms_runs, "plain": plain_runs}


def with_sampler(work, **settings):
    return replace(work, sampler=work.sampler.model_copy(update=settings))


def their_round(run, seed):
    """The rate, the seconds and the draws."""
    draws, seconds = run(seed)
    begun = time.process_time()
    ess = smallest_ess(draws)
    seconds += time.process_time() - begun
    return ess / seconds, seconds, draws.reshape(len(draws), -1)


def compare(work, options):
    """Geometric means of our seconds, our rate and theirs; their form; their distance from us."""
    fitted, _ = fit_timed(work)
    runs = RIVALS[options.against](work, fitted, options)
    first = {form: their_round(run, 1) for form, run in runs.items()}
    form = max(first, key=lambda form: first[form][0])
    # The faster form can be the centred one even where it misses the small SDs.
    z = min(disagreement(fitted.posterior.sample.terms, draws) for *_, draws in first.values())
    rounds, n_rounds = [], int(np.clip(ROUND_SECONDS // first[form][1], 1, MOST_ROUNDS))
    for seed in range(1, 1 + n_rounds):
        ours, seconds = fit_timed(work, seed)
        theirs = first[form] if n_rounds == 1 else their_round(runs[form], seed)
        rate = ours.posterior.sample.diagnostics.ess_bulk[:-1].min() / seconds
        rounds.append((seconds, rate, theirs[0]))
    return *np.exp(np.log(rounds).mean(axis=0)), form, z


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODULES))
    parser.add_argument("--designs", nargs="+", default=["30x60", "50x300"])
    parser.add_argument("--against", choices=RIVALS, default="numpyro")
    parser.add_argument("--rscript", default="Rscript", help="of an R with brms and cmdstanr")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"| model | design | s per fit | ESS/s | {options.against} | its form | ratio | z |")
    print("|---|---|--:|--:|--:|---|--:|--:|")
    ratios = []
    for model in options.models:
        plan = {"model": yaml.safe_load(model), "grid": {"n_subjects": 3, "n_trials": 20}}
        # As in a worker, the program is parsed before the first fit that is timed.
        fit_timed(with_sampler(recovery_work(plan), draws=50, min_ess=1, chains=1))
        for text in options.designs:
            plan["grid"] = dict(zip(plan["grid"], map(int, text.split("x")), strict=True))
            work = with_sampler(recovery_work(plan), min_ess=1500)
            seconds, ours, theirs, form, z = compare(work, options)
            ratios.append(ours / theirs)
            print(
                f"| {model} | {text.replace('x', ' × ')} | {seconds:.1f} | {ours:,.0f} "
                f"| {theirs:,.{0 if theirs > 20 else 2}f} | {form} | {ratios[-1]:,.1f} | {z:.1f} |",
                flush=True,
            )
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.1f}")


if __name__ == "__main__":
    main()
