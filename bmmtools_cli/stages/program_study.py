"""One data set of a user's Stan program: simulated, fitted, and ranked or summarised."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bmmtools_cli.design.terms import Term
from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.diagnostics import diagnose
from bmmtools_cli.fit.engine import Draws, FitError
from bmmtools_cli.fit.plain import PlainFit, by_name, matching
from bmmtools_cli.fit.sampling import Sample, new_seed
from bmmtools_cli.models.stan_program import StanProgram, Values
from bmmtools_cli.plan.grid import Design
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.score.calibration import JOINT, LOG_LIK
from bmmtools_cli.score.ranks import evenly_spaced
from bmmtools_cli.simulate.seeds import generator
from bmmtools_cli.stages.fitting import (
    Facts,
    cpu_seconds,
    estimate_columns,
    failure_facts,
    frame,
    sample_facts,
)
from bmmtools_cli.stages.ranking import Ranking, draw_accepted, rank_rows, row_counts
from bmmtools_cli.stages.schema import SCHEMAS

LEVEL = "population"


@dataclass(frozen=True)
class Simulated:
    program: StanProgram
    truth: Values
    data: Values
    n_rejected: int

    def quantities(self, values: Values) -> Values:
        derived = self.program.derived(values, self.data) if self.program.defines("derived") else {}
        return values | derived

    def terms(self) -> list[Term]:
        """Every element, named as Stan names it."""
        return [
            Term(
                f"{name}[{','.join(str(i + 1) for i in index)}]" if index else name, LEVEL, (name,)
            )
            for name, value in self.quantities(self.truth).items()
            for index in np.ndindex(np.shape(value))
        ]

    def each_draw(self, draws: Draws, chosen: np.ndarray) -> list[Values]:
        """In the truth's form. Whole numbers stay whole, so that they can serve as indices."""
        matched = matching(self.program, self.truth, by_name(draws))
        for name, x in matched.items():
            if self.truth[name].dtype.kind == "i" and (x % 1 == 0).all():
                matched[name] = x.astype(int)
        return [{name: x[index].copy() for name, x in matched.items()} for index in chosen]

    def flat(self, points: list[Values]) -> np.ndarray:
        """(term, point)"""
        rows = [[np.ravel(x) for x in self.quantities(point).values()] for point in points]
        if len({tuple(map(len, row)) for row in rows}) > 1:
            raise InputError(f"{self.program.place('derived')}: return the same shapes each time.")
        return np.array([np.concatenate(row) for row in rows], float).T

    def fit(self, sampler: Sampler, rng: np.random.Generator) -> tuple[PlainFit, Sample]:
        fit = PlainFit(self.program, self.data, sampler)
        return fit, fit.sample(self.sampled_terms, rng)

    def sampled_terms(self, draws: Draws) -> np.ndarray:
        """(term, draw), without the derived ones."""
        matched = matching(self.program, self.truth, by_name(draws))
        return np.hstack([x.reshape(len(x), x[0].size) for x in matched.values()]).T


@dataclass(frozen=True)
class ProgramStudy:
    program: StanProgram
    design: Design
    seed: str
    number: int
    # Stands in where a worker is lost, since the user's simulator may be what ended it.
    first_term: str

    def simulate(self) -> Simulated:
        rng, program = generator(self.seed, self.number, "data"), self.program
        (truth, data), n_rejected = draw_accepted(
            lambda: program.simulate(rng, self.design), lambda drawn: program.rejects(drawn[1])
        )
        return Simulated(program, truth, data, n_rejected)

    def generator(self, purpose: str) -> np.random.Generator:
        return generator(self.seed, self.number, purpose)


@dataclass(frozen=True)
class ProgramRecovery:
    study: ProgramStudy
    sampler: Sampler

    def run(self) -> pl.DataFrame:
        start, simulated = cpu_seconds(), self.study.simulate()
        try:
            _, sample = simulated.fit(self.sampler, self.study.generator("sampler"))
        except FitError as error:
            whole, facts = None, failure_facts(str(error))
        else:
            whole, facts = _of_all_terms(simulated, sample), sample_facts(sample, self.sampler)
        facts |= {"true_value": simulated.flat([simulated.truth])[:, 0]}
        return _estimates(simulated.terms(), whole, facts | {"cpu_seconds": cpu_seconds() - start})

    def record_failure(self, message: str) -> pl.DataFrame:
        return _estimates([Term(self.study.first_term, LEVEL, ())], None, failure_facts(message))


def _of_all_terms(simulated: Simulated, sample: Sample) -> Sample:
    every = np.arange(sample.draws.log_density.size)
    terms = simulated.flat(simulated.each_draw(sample.draws, every))
    by_chain = np.vstack([terms, sample.draws.log_density.ravel()])
    by_chain = by_chain.reshape(len(by_chain), *sample.draws.log_density.shape)
    return Sample(sample.draws, terms, diagnose(by_chain))


def _estimates(terms: list[Term], sample: Sample | None, facts: Facts) -> pl.DataFrame:
    with np.errstate(all="ignore"):
        return frame(SCHEMAS["recovery"], estimate_columns(terms, sample) | facts | {"fit": ""})


@dataclass(frozen=True)
class ProgramCalibration:
    study: ProgramStudy
    ranking: Ranking
    with_log_lik: bool

    def run(self) -> pl.DataFrame:
        start, simulated = cpu_seconds(), self.study.simulate()
        try:
            values, facts = self._calibrate(simulated)
        except FitError as error:
            values, facts = None, failure_facts(str(error))
        facts |= {"n_rejected": simulated.n_rejected, "cpu_seconds": cpu_seconds() - start}
        return self._rows(simulated.terms(), values, facts)

    def record_failure(self, message: str) -> pl.DataFrame:
        return self._rows([Term(self.study.first_term, LEVEL, ())], None, failure_facts(message))

    def _rows(self, terms: list[Term], values: np.ndarray | None, facts: Facts) -> pl.DataFrame:
        terms = terms + [Term(LOG_LIK, JOINT, ())] * self.with_log_lik
        return rank_rows(terms, values, facts, self.study.generator("ties"))

    def _calibrate(self, simulated: Simulated) -> tuple[np.ndarray, Facts]:
        program, rng = self.study.program, self.study.generator("sampler")
        fit, sample = simulated.fit(self.ranking.sampler, rng)
        chosen = evenly_spaced(sample.draws.log_density.size, self.ranking.settings.rank_draws)
        points = [simulated.truth, *simulated.each_draw(sample.draws, chosen)]
        values, facts = simulated.flat(points), self.ranking.facts(sample)
        if not self.with_log_lik:
            return values, facts
        if program.defines(LOG_LIK):
            totals = np.array([program.log_lik(point, simulated.data).sum() for point in points])
            if np.isnan(totals).any():
                raise InputError(f"{program.place(LOG_LIK)}: the result is NaN.")
            return np.vstack([values, totals]), facts
        densities = _stan_log_lik(by_name(sample.draws), sample.draws.log_density.size)[chosen]
        if np.isnan(densities).any():
            raise FitError("Some draws of log_lik are NaN.")
        try:
            true = _stan_log_lik(fit.one_draw(new_seed(rng), simulated.truth), 1).sum()
        except FitError:  # the program holds the truth impossible, which must count against it
            true = -np.inf
        totals = np.r_[true, densities.sum(axis=1)]
        return np.vstack([values, totals]), facts | row_counts(
            densities, np.ones(densities.shape[1])
        )


def _stan_log_lik(variables: dict[str, np.ndarray], n_draws: int) -> np.ndarray:
    """(draw, row); without data the variable is absent."""
    found = variables.get(LOG_LIK, np.empty((n_draws, 0)))
    return found.reshape(n_draws, found[0].size)
