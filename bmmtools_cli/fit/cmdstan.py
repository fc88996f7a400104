"""The reference engine: CmdStan through cmdstanpy, compiled once into the user's cache."""

import hashlib
import logging
import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cmdstanpy
import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.engine import MAX_TREE_DEPTH, Chains, Draws, FitError

_DIGITS = 17


@cache
def executable(source: str) -> Path:
    logging.getLogger("cmdstanpy").disabled = True
    try:
        installation = f"{cmdstanpy.cmdstan_path()} {cmdstanpy.cmdstan_version()}"
    except ValueError:
        raise InputError(
            "CmdStan was not found. Install it (conda install -c conda-forge cmdstan) and set "
            "CMDSTAN to its folder, or use --engine embedded."
        ) from None
    key = hashlib.sha256(f"{installation}\n{source}".encode()).hexdigest()[:24]
    folder = user_cache_path("bmmtools", ensure_exists=True)
    program = folder / f"program-{key}"
    # The build has a folder of its own, so that an interrupted one never looks finished.
    with FileLock(folder / "compile.lock"), TemporaryDirectory() as build:
        if not program.exists():
            stan_file = Path(build) / "program.stan"
            stan_file.write_text(source, encoding="utf-8")
            try:
                built = cmdstanpy.compile_stan_file(stan_file)
            except ValueError as error:
                raise InputError(f"CmdStan cannot compile the program:\n{error}") from None
            except RuntimeError:
                raise InputError(
                    f"CmdStan cannot compile in {build}, whose name has a space or a ~. "
                    "Set TMPDIR to a folder without them."
                ) from None
            os.replace(shutil.copy(built, folder / "program.partial"), program)
    return program


class CmdStanTarget:
    def __init__(self, source: str, data: Mapping[str, Any]) -> None:
        self._program = executable(source)
        self._data = data

    def gradients(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # cmdstanpy's log_prob takes one constrained point a call; CmdStan's takes a batch.
        with TemporaryDirectory() as folder:
            cmdstanpy.write_stan_json(f"{folder}/data.json", self._data)
            cmdstanpy.write_stan_json(f"{folder}/points.json", {"params_r": points})
            command = [str(self._program), "log_prob", "unconstrained_params=points.json"]
            command += ["data", "file=data.json", "output", "file=out.csv", f"sig_figs={_DIGITS}"]
            if subprocess.run(command, cwd=folder, capture_output=True).returncode == 0:
                table = np.loadtxt(
                    f"{folder}/out.csv", delimiter=",", comments=("#", "lp__"), ndmin=2
                )
                return table[:, 0], table[:, 1:]
        if len(points) == 1:
            return np.full(1, np.nan), np.full(points.shape, np.nan)
        values, slopes = zip(*map(self.gradients, np.array_split(points, 2)), strict=True)
        return np.concatenate(values), np.concatenate(slopes)

    def sample(self, chains: Chains) -> Draws:
        with TemporaryDirectory() as folder:
            cmdstanpy.write_stan_json(f"{folder}/data.json", self._data)
            try:
                fit = cmdstanpy.CmdStanModel(exe_file=self._program).sample(
                    f"{folder}/data.json",
                    chains=chains.count,
                    parallel_chains=1,
                    seed=chains.seed,
                    inits=chains.starts,
                    iter_warmup=chains.warmup,
                    iter_sampling=chains.draws,
                    adapt_engaged=chains.warmup > 0,
                    adapt_delta=chains.acceptance if chains.warmup else None,
                    max_treedepth=chains.tree_depth,
                    step_size=chains.step_size,
                    inv_metric=chains.inverse_metric,
                    output_dir=folder,
                    sig_figs=_DIGITS,
                    show_progress=False,
                )
            except RuntimeError as error:
                raise FitError(str(error)) from None
            sampler = fit.method_variables()
            return Draws(
                list(fit.column_names[len(sampler) :]),
                fit.draws()[:, :, len(sampler) :].swapaxes(0, 1),
                sampler["lp__"].T,
                int(sampler["divergent__"].sum()),
                int(np.sum(sampler["treedepth__"] >= MAX_TREE_DEPTH)),
                int(sampler["n_leapfrog__"].sum()),
                float(sampler["stepsize__"].mean()),
                chains.inverse_metric if fit.inv_metric is None else fit.inv_metric.mean(axis=0),
            )
