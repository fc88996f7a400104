"""Signal detection with a criterion: yes/no responses are ratings with two categories."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Literal

import numpy as np

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Parameter, Priors, Rows, StanValue, refuse_rows
from bmmtools_cli.models.families.counts import CountModel, edge_corrected
from bmmtools_cli.models.families.evidence import (
    DISTRIBUTIONS,
    SD_RATIO,
    SENSITIVITY,
    DistributionName,
    signal_location,
    threshold_arguments,
)

STIMULUS = Column(
    "stimulus", "0 for noise (or new), 1 for signal (or old)", "input", varies_in_condition=True
)

CRITERION = Parameter(
    "criterion",
    "the criterion, measured from the location of noise",
    "identity",
    Priors("normal(0.5, 1.5)", "normal(0, 0.5)", "exponential(1)"),
    Priors("normal(0.6, 0.4)", "normal(0, 0.3)", "normal(0, 0.3)"),
    typical=0.9,
    typical_sd=0.3,
    centred=True,
)

BIAS = Parameter(
    "bias",
    "the criterion, measured from midway between noise and signal",
    "identity",
    Priors("normal(0, 1.5)", "normal(0, 0.5)", "exponential(2)"),
    Priors("normal(0, 0.4)", "normal(0, 0.3)", "normal(0, 0.2)"),
    typical=0.15,
    typical_sd=0.15,
    centred=True,
)


def read_stimulus(rows: Rows) -> np.ndarray:
    refuse_rows(
        (rows["stimulus"] != 0) & (rows["stimulus"] != 1),
        "stimulus must be 0 for noise or 1 for signal.",
    )
    return rows["stimulus"].astype(int)


class DetectionModel(CountModel):
    likelihood = "sdt"
    stan_includes = ("counts", "positive_part", "evidence")

    dist: DistributionName = "normal"
    """The distribution of evidence, in its standard form: only the normal has an SD of 1."""
    version: Literal["criterion", "bias"] = "criterion"
    """Which of the two parameters places the criterion."""

    def category_counts(self, rows: Rows) -> np.ndarray:
        """From "surely noise" to "surely signal"."""
        raise NotImplementedError

    def gap_parameters(self) -> tuple[Parameter, ...]:
        return ()

    def offsets_from_criterion(self, eta: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.zeros((len(eta["d"]), 1))

    def gap_arguments(self) -> dict[str, StanValue]:
        return {"softmax_gaps": 0, "gap_map": np.zeros((1, 1)), "offsets": np.zeros((1, 1))}

    def parameters(self) -> tuple[Parameter, ...]:
        gaps = self.gap_parameters()
        main = SENSITIVITY, CRITERION if self.version == "criterion" else BIAS
        return *(replace(p, centred=not gaps) for p in main), *gaps, SD_RATIO

    def trial_kinds(self) -> Rows:
        return {"stimulus": np.array([0, 1])}

    def draw_counts(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows
    ) -> np.ndarray:
        is_signal = read_stimulus(rows) == 1
        ratio = np.exp(eta["sdratio"])
        delta = signal_location(eta["d"], ratio)
        criterion = eta["criterion"] if self.version == "criterion" else eta["bias"] + delta / 2
        thresholds = criterion[:, None] + self.offsets_from_criterion(eta)
        z = (thresholds - (is_signal * delta)[:, None]) / np.where(is_signal, ratio, 1)[:, None]
        masses = np.diff(DISTRIBUTIONS[self.dist].cdf(z), prepend=0, append=1)
        return rng.multinomial(rows["n_trials"].astype(int), np.maximum(masses, 0))

    def read_design(self, rows: Rows) -> Rows:
        stimulus = read_stimulus(rows)
        if len(stimulus) > 1 and np.ptp(stimulus) == 0:
            raise InputError(
                f"stimulus is {stimulus[0]} in every row, but sensitivity and criterion can be "
                "told apart only with both noise (0) and signal (1) trials."
            )
        return rows | {"stimulus": stimulus}

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        return {"stimulus": rows["stimulus"].astype(int), "counts": self.category_counts(rows)}

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        counts = features["counts"]
        n_units, n_thresholds = int(unit[-1]) + 1, counts.shape[1] - 1
        column = features["stimulus"][:, None] * n_thresholds + np.arange(n_thresholds)
        edges = np.pad(column * n_units + unit[:, None] + 1, ((0, 0), (1, 1)))
        return {
            "from_midpoint": int(self.version == "bias"),
            "unequal": int("sdratio" in free),
            **self.gap_arguments(),
            **threshold_arguments(self.dist, counts, edges),
        }

    def counts_by_stimulus(self, rows: Rows) -> np.ndarray:
        counts = self.category_counts(rows)
        return np.array([counts[rows["stimulus"] == kind].sum(axis=0) for kind in (0, 1)])

    def closed_form(self, rows: Rows) -> dict[str, float]:
        """The line through the ROC in quantile space; one point gives it a slope of 1."""
        counts = self.counts_by_stimulus(rows)
        if not counts.sum(axis=1).all():
            return {"d": np.nan, self.version: np.nan}
        cumulated = edge_corrected(counts).cumsum(axis=1)
        noise, signal = DISTRIBUTIONS[self.dist].quantile(cumulated[:, :-1] / cumulated[:, -1:])
        ratio = noise.std() / signal.std() if len(noise) > 1 else 1.0
        delta = noise.mean() - ratio * signal.mean()
        estimates = {
            "d": float(delta / np.sqrt((1 + ratio**2) / 2)),
            self.version: float(np.median(noise) - (self.version == "bias") * delta / 2),
        }
        return estimates | ({"sdratio": float(np.log(ratio))} if len(noise) > 1 else {})
