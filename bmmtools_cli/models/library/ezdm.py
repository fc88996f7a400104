"""The diffusion model fitted to a count of responses and the mean and variance of their times."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Parameter, Rows, StanValue, refuse_rows
from bmmtools_cli.models.families.decision_moments import (
    cumulants,
    series_below_one,
    upper_probability,
)
from bmmtools_cli.models.families.response_times import (
    BOUND,
    DRIFT,
    NDT,
    NOISE,
    ZR,
    ResponseTimeModel,
    ez_estimates,
    simulate_diffusion,
)

_BOUND = replace(BOUND, typical=0)
_MIN_POOLED_TRIALS = 3
# No one's times vary by less than this share of their mean.
_LEAST_VARIATION = 2e-3


class Ezdm(ResponseTimeModel):
    """The diffusion model, fitted to each cell's counts and the mean and variance of its times.

    A row is one subject in one condition. Variances take the divisor n - 1; an SD in their place
    cannot be detected, so square it. In 4par, a boundary with fewer than two responses or with
    empty summaries enters through its count alone: keep such rows. With `data: trials` the file
    has a row per trial instead, and a cell with too few distinct times enters through its counts.

    The likelihood allows for the skew and the heavy tail of response times, as bmm does since 1.4.
    Its intervals are therefore wider than those of the normal approximation in Chávez De la Peña
    and Vandekerckhove (2025). Means and variances are sensitive to lapses: remove those first.
    """

    name = "ezdm"
    title = "EZ diffusion model"
    citation = (
        "Wagenmakers, van der Maas & Grasman (2007), Psychonomic Bulletin & Review 14, 3-22; "
        "Chávez De la Peña & Vandekerckhove (2025), Psychonomic Bulletin & Review 32, 3067"
    )
    likelihood = "ez"
    variants = ({}, {"version": "4par"})

    version: Literal["3par", "4par"] = "3par"
    """3par starts midway and pools all times; 4par estimates zr from summaries per boundary."""
    data: Literal["summaries", "trials"] = "summaries"
    """summaries are read as they are, and simulated from the likelihood itself. trials are read
    from the columns rt and response, or simulated from the ddm, and then summarised: more
    realistic, but the likelihood only approximates them, so they cannot be used for calibration."""

    def parameters(self) -> tuple[Parameter, ...]:
        # Correlations are sampled in this order. With drift, the least well measured, in front,
        # most correlated fits of 30 trials diverge.
        return (NDT, _BOUND, DRIFT, NOISE) + ((ZR,) if self.version == "4par" else ())

    @property
    def _suffixes(self) -> tuple[str, ...]:
        """Of the columns of each set of summaries."""
        return ("",) if self.version == "3par" else ("_upper", "_lower")

    def _set_sizes(self, rows: Rows) -> dict[str, np.ndarray]:
        n, n_upper = rows["n_trials"], rows["n_upper"]
        sizes = {"": n, "_upper": n_upper, "_lower": n - n_upper}
        return {suffix: sizes[suffix] for suffix in self._suffixes}

    def columns(self) -> tuple[Column, ...]:
        if self.data == "trials":
            return super().columns()
        summaries = (
            Column(
                f"{name}_rt{suffix}",
                f"{word} of the {suffix[1:] or 'pooled'} response times, in {unit}",
                "response",
                missing_allowed=bool(suffix),
            )
            for name, word, unit in (("mean", "mean", "seconds"), ("var", "variance", "seconds²"))
            for suffix in self._suffixes
        )
        return (
            Column("n_trials", "number of trials", "input"),
            Column("n_upper", "number of upper (or correct) responses", "response"),
            *summaries,
        )

    def trials(self, n_trials: int, given: Rows) -> Rows:
        if given:
            raise InputError("ezdm has no trial design. Remove trials, and set n_trials instead.")
        if self.version == "3par" and n_trials < _MIN_POOLED_TRIALS:
            raise InputError(f"ezdm needs at least {_MIN_POOLED_TRIALS} trials, not {n_trials}.")
        if self.data == "trials":
            return super().trials(n_trials, given)
        return {"n_trials": np.array([n_trials])}

    def simulates_its_likelihood(self) -> bool:
        return self.data == "summaries"

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        if self.data == "trials":
            return simulate_diffusion(rng, eta)
        drift, bound = eta["drift"] / np.exp(eta["s"]), np.exp(eta["bound"] - eta["s"])
        start = special.expit(eta.get("zr", np.zeros(len(unit))))
        chance = upper_probability(drift, bound, start)
        result = {"n_upper": rng.binomial(rows["n_trials"].astype(int), chance)}
        for suffix, size in self._set_sizes(rows | result).items():
            n = np.maximum(size, 2)
            behind = bound * (1 - start if suffix == "_lower" else start)
            k1, k2, k3, k4 = cumulants(drift, bound, behind)
            var_variance, covariance = k4 / n + 2 * k2**2 / (n - 1), k3 / n
            variance = rng.gamma(k2**2 / var_variance, var_variance / k2)
            mean = rng.normal(
                np.exp(eta["ndt"]) + k1 + covariance * (variance - k2) / var_variance,
                np.sqrt(k2 / n - covariance**2 / var_variance),
            )
            result[f"mean_rt{suffix}"] = np.where(size < 2, np.nan, mean)
            result[f"var_rt{suffix}"] = np.where(size < 2, np.nan, variance)
        return result

    def read(self, rows: Rows) -> Rows:
        if self.data == "trials":
            return super().read(rows)
        n, n_upper = rows["n_trials"], rows["n_upper"]
        fewest = _MIN_POOLED_TRIALS if self.version == "3par" else 1
        refuse_rows(
            (n % 1 != 0) | (n < fewest), f"n_trials must be a whole number, at least {fewest}."
        )
        refuse_rows(
            (n_upper % 1 != 0) | (n_upper < 0) | (n_upper > n),
            "n_upper must be a count from 0 to n_trials, not a proportion.",
        )
        rows = rows | {"n_trials": n.astype(int), "n_upper": n_upper.astype(int)}
        for suffix, size in self._set_sizes(rows).items():
            rows |= self._read_summaries(rows, f"mean_rt{suffix}", f"var_rt{suffix}", size)
        return rows

    def _read_summaries(self, rows: Rows, mean_name: str, var_name: str, size: np.ndarray) -> Rows:
        # Programs write 0 as well as nothing for the summaries of too few responses.
        given = {name: np.where(size < 2, np.nan, rows[name]) for name in (mean_name, var_name)}
        mean = self.read_times(given, mean_name)
        variance = given[var_name] * self.seconds_per_unit**2
        remedy = " Leave it empty if the times were all equal." if self.version == "4par" else ""
        refuse_rows(variance <= 0, f"{var_name} must be above 0.{remedy}")
        same_unit = f"Give {mean_name} in {self.unit} and {var_name} in {self.unit} squared."
        refuse_rows(
            variance > size * mean**2,
            f"{var_name} is larger than positive times with this mean allow. {same_unit}",
        )
        variation = np.sqrt(variance) / mean
        if np.sum(variation < _LEAST_VARIATION) > np.sum(variation >= _LEAST_VARIATION):
            raise InputError(f"{var_name} is far too small for {mean_name}. {same_unit}")
        return {mean_name: mean, var_name: variance}

    def pooled(self, rows: Rows, unit: np.ndarray) -> tuple[Rows, np.ndarray]:
        if self.data == "summaries":
            return rows, unit
        n, upper = np.bincount(unit), rows["response"] == 1
        result = {"n_trials": n, "n_upper": np.bincount(unit[upper], minlength=len(n))}
        for suffix, size in self._set_sizes(result).items():
            member = {"": np.ones_like(upper), "_upper": upper, "_lower": ~upper}[suffix]
            mean = np.bincount(unit, member * rows["rt"]) / np.maximum(size, 1)
            squares = np.bincount(unit, member * (rows["rt"] - mean[unit]) ** 2)
            # Equal times leave only rounding error.
            usable = (size >= (2 if suffix else _MIN_POOLED_TRIALS)) & (squares > 1e-20)
            result[f"mean_rt{suffix}"] = np.where(usable, mean, np.nan)
            result[f"var_rt{suffix}"] = np.where(usable, squares / np.maximum(size - 1, 1), np.nan)
        return result, np.arange(len(n))

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        summaries = [f"{name}_rt{suffix}" for name in ("mean", "var") for suffix in self._suffixes]
        return {name: rows[name].astype(float) for name in ("n_trials", "n_upper", *summaries)}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        n, n_upper = features["n_trials"], features["n_upper"]
        size = np.array(list(self._set_sizes(features).values()))
        mean = np.array([features[f"mean_rt{suffix}"] for suffix in self._suffixes])
        variance = np.array([features[f"var_rt{suffix}"] for suffix in self._suffixes])
        usable = (size >= 2) & ~np.isnan(mean + variance)
        variance = np.where(usable, variance, 1.0)
        log_choose = -np.log(n + 1) - special.betaln(n_upper + 1, n - n_upper + 1)
        return {
            "n_upper": n_upper,
            "n_lower": n - n_upper,
            "constant": log_choose - np.sum(usable * np.log(np.sqrt(2 * np.pi) * variance), axis=0),
            "usable": usable.ravel().astype(float),
            "n": np.maximum(size, 2).ravel(),
            "mean_rt": np.where(usable, mean, 1.0).ravel(),
            "var_rt": variance.ravel(),
            "series": series_below_one(),
        }

    def closed_form(self, rows: Rows) -> dict[str, float]:
        if self.version == "4par":
            return {}
        rows, _ = self.pooled(rows, np.zeros(len(next(iter(rows.values()))), int))
        return ez_estimates(rows["n_upper"].sum(), *_combine(rows, "", rows["n_trials"]))

    def statistics(self, rows: Rows) -> dict[str, float]:
        if self.data == "trials":
            return super().statistics(rows)
        result = {"share of upper responses": float(rows["n_upper"].sum() / rows["n_trials"].sum())}
        for suffix, size in self._set_sizes(rows).items():
            _, mean, variance = _combine(rows, suffix, size)
            which = suffix.replace("_", " ")
            result |= {f"mean{which} rt (s)": mean, f"SD of{which} rt (s)": variance**0.5}
        return result


def _combine(rows: Rows, suffix: str, size: np.ndarray) -> tuple[float, float, float]:
    """The count, mean and variance of all the times behind several rows' summaries."""
    mean, variance = rows[f"mean_rt{suffix}"], rows[f"var_rt{suffix}"]
    known = ~np.isnan(mean + variance)
    if not known.any():
        return 0, np.nan, np.nan
    n, mean, variance = size[known], mean[known], variance[known]
    overall = np.average(mean, weights=n)
    squares = np.sum((n - 1) * variance + n * (mean - overall) ** 2)
    return float(n.sum()), float(overall), float(squares / (n.sum() - 1))


MODEL = Ezdm
