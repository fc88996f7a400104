"""Ordinary NUTS on a user's whole Stan program, and its draws by name."""

from collections.abc import Callable

import numpy as np

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.fit.engine import Chains, Draws, FitError, load_target
from bmmtools_cli.fit.sampling import Sample, new_seed, sample_enough
from bmmtools_cli.models.stan_program import StanProgram, Values
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.score.ranks import same

_WARMUP, _ACCEPTANCE = 1000, 0.8
# A step this long is always refused, so a chain stays where it starts.
_REFUSED_STEP = 1e9


def by_name(draws: Draws) -> dict[str, np.ndarray]:
    """Each variable as (draw, *its shape), chain after chain. Empty variables are absent."""
    flat = draws.values.reshape(-1, len(draws.names))
    columns: dict[str, list[tuple[int, ...]]] = {}
    for column, text in enumerate(draws.names):
        name, _, index = text.partition("[")
        if index.replace(",", "").removesuffix("]").isdigit() or not index:
            place = [int(i) - 1 for i in index[:-1].split(",") if i]
            columns.setdefault(name, []).append((column, *place))
    variables = {}
    for name, entries in columns.items():
        source, *axes = np.array(entries).T
        variables[name] = np.empty((len(flat), *(axis.max() + 1 for axis in axes)))
        variables[name][:, *axes] = flat[:, source] if axes else flat[:, source[0]]
    return variables


def moves(values: np.ndarray) -> np.ndarray:
    """Which rows of (term, draw) are not constant."""
    return np.any(~same(values, values[:, :1]), axis=1)


class PlainFit:
    """A program with one data set. Raises FitError if Stan refuses the data."""

    def __init__(self, program: StanProgram, data: Values, sampler: Sampler) -> None:
        self.program, self.sampler = program, sampler
        # Stan judges the text first: missing data may be only a misreading of a broken block.
        given = {name: data[name] for name in program.data if name in data}
        try:
            self._target = load_target(sampler.engine, program.stan.text, given)
        except InputError as error:
            raise InputError(program.stan.locate_stan_error(str(error))) from None
        except FitError:
            program.require_data(data)
            raise
        program.require_data(data)

    def one_draw(self, seed: int, at: Values | None = None) -> dict[str, np.ndarray]:
        """All variables, as one draw: at the given parameters, or else at a random start."""
        starts = None if at is None else [self._start(at)]
        chains = Chains(1, 0, 1, seed, starts=starts, step_size=_REFUSED_STEP)
        return by_name(self._target.sample(chains))

    def sample(self, terms_of: Callable[[Draws], np.ndarray], rng: np.random.Generator) -> Sample:
        """Its diagnostics leave out constant terms, such as a correlation matrix's diagonal."""
        sampler = self.sampler
        warmup, acceptance = sampler.warmup or _WARMUP, sampler.acceptance or _ACCEPTANCE
        chains = Chains(sampler.chains, warmup, sampler.draws, new_seed(rng), acceptance)

        def watched(draws: Draws) -> np.ndarray:
            terms = terms_of(draws)
            if not np.isfinite(terms).all():
                raise FitError("Some draws are not finite.")
            if not (moving := moves(terms)).any():
                raise FitError("The sampler never moved.")
            return terms[moving]

        return sample_enough(self._target, chains, sampler, rng, watched, self._last_draws)

    def _last_draws(self, draws: Draws) -> list[dict[str, np.ndarray]]:
        variables, (n_chains, length) = by_name(draws), draws.log_density.shape
        ends = range(length - 1, n_chains * length, length)
        return [self._start({name: x[end] for name, x in variables.items()}) for end in ends]

    def _start(self, values: Values) -> dict[str, np.ndarray]:
        return {name: np.asarray(values.get(name, []), float) for name in self.program.parameters}


def matching(
    program: StanProgram, truth: Values, variables: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The draws of each true variable. Raises InputError where names or shapes differ."""
    matched = {}
    for name, true in truth.items():
        place = f"{program.place('simulate')}: the truth has '{name}'"
        if name not in variables and np.size(true):
            raise InputError(
                f"{place}, but {program.stan.path} has no such parameter, transformed parameter "
                f"or generated quantity. {suggest(name, variables)}"
            )
        n_draws = len(next(iter(variables.values())))
        matched[name] = variables.get(name, np.empty((n_draws, *np.shape(true))))
        if (shape := matched[name].shape[1:]) != np.shape(true):
            line = f", line {program.parameters[name]}" if name in program.parameters else ""
            raise InputError(
                f"{place} with shape {np.shape(true)}, but in {program.stan.path}{line} it has "
                f"shape {shape}."
            )
    return matched
