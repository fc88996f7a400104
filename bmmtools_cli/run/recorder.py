"""Running a cell while writing out what it fits. Files come first, so a crash leaves them."""

import faulthandler
import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl
from cmdstanpy import write_stan_json

from bmmtools_cli.design.layout import Layout
from bmmtools_cli.fit import trace
from bmmtools_cli.fit.engine import Draws
from bmmtools_cli.report.data_export import data_frame
from bmmtools_cli.report.output import as_csv
from bmmtools_cli.run.progress import note
from bmmtools_cli.stages.cell import Work
from bmmtools_cli.stages.fitting import Fitted


@dataclass(frozen=True)
class RecordedWork:
    """For a worker that does nothing else, since it keeps that process's output."""

    work: Work
    out: Path

    def run(self) -> pl.DataFrame:
        with (self.out / "messages.txt").open("ab") as messages:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(messages.fileno(), stream.fileno())
        faulthandler.enable()
        trace.listeners.append(_Recorder(self.out))
        try:
            return self.work.run()
        finally:
            sys.stdout.flush()

    def record_failure(self, message: str) -> pl.DataFrame:
        return self.work.record_failure(message)


class _Recorder:
    def __init__(self, out: Path) -> None:
        self.out = self.fit_folder = out
        self.n_fits = self.n_runs = 0
        self.folders: dict[trace.Program, Path] = {}
        self.run_stem = out

    def __call__(self, event: object) -> None:
        match event:
            case Layout():
                self._write_data(event)
            case trace.Program():
                self._write_program(event)
            case trace.Sampling():
                self._write_settings(event)
            case Draws():
                self._write_stan_draws(event)
            case Fitted():
                self._write_terms(event)

    def _say(self, path: Path, message: str) -> None:
        note(f"{path.relative_to(self.out).as_posix()}: {message}")

    def _write_data(self, layout: Layout) -> None:
        self.n_fits += 1
        self.fit_folder = self.out / f"fit-{self.n_fits}"
        self.fit_folder.mkdir()
        for task in layout.tasks:
            if not task.is_covariate:
                name = f"data-{task.name}.csv" if task.name else "data.csv"
                _write_csv(self.fit_folder / name, data_frame(layout.dataset, task.name))
        self._say(self.fit_folder, f"fitting {', '.join(x.model.name for x in layout.tasks)}")

    def _write_program(self, program: trace.Program) -> None:
        folder = self.folders[program] = self.fit_folder / f"stan-{len(self.folders) + 1}"
        folder.mkdir()
        (folder / "program.stan").write_text(program.source, encoding="utf-8")
        write_stan_json(str(folder / "data.json"), program.data)
        self._say(folder, "loading the program")

    def _write_settings(self, sampling: trace.Sampling) -> None:
        self.n_runs += 1
        chains = sampling.chains
        self.run_stem = self.folders[sampling.program] / f"nuts-{self.n_runs}"
        text = json.dumps(asdict(chains), indent=1, default=lambda array: array.tolist())
        self.run_stem.with_suffix(".json").write_text(text)
        lengths = f"{chains.warmup} warm-up iterations and {chains.draws} draws"
        self._say(self.run_stem, f"{chains.count} chains of {lengths}, seed {chains.seed}")

    def _write_stan_draws(self, draws: Draws) -> None:
        columns = [draws.log_density, *np.moveaxis(draws.values, 2, 0)]
        frame = _draws_frame(["lp__", *draws.names], np.array(columns))
        frame.write_parquet(self.run_stem.with_suffix(".parquet"))
        self._say(
            self.run_stem,
            f"{draws.n_divergent} divergent, {draws.n_max_treedepth} at the largest tree depth, "
            f"step size {draws.step_size:.3g}",
        )

    def _write_terms(self, fitted: Fitted) -> None:
        if fitted.posterior:
            sample = fitted.posterior.sample
            names = [
                f"{term.level}:{term.name}" + (f":{term.id}" if term.id else "")
                for term in fitted.terms.all
            ]
            values = sample.terms.reshape(len(names), *sample.draws.log_density.shape)
            _write_csv(self.fit_folder / "draws.csv", _draws_frame(names, values))
        facts = (f"{name}={x}" for name, x in fitted.facts.items() if x is not None and x != "")
        self._say(self.fit_folder, ", ".join(facts))


def _draws_frame(names: list[str], values: np.ndarray) -> pl.DataFrame:
    """From (name, chain, draw), with the index columns that R's posterior package expects."""
    chain, iteration = np.indices(values.shape[1:]).reshape(2, -1) + 1
    columns = dict(zip(names, values.reshape(len(names), -1), strict=True))
    return pl.DataFrame({".chain": chain, ".iteration": iteration} | columns)


def _write_csv(path: Path, frame: pl.DataFrame) -> None:
    path.write_text(as_csv(frame), encoding="utf-8")
