"""Detection or recognition with confidence ratings."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.base import Column, Parameter, Priors, Rows, StanValue
from bmmtools_cli.models.families.counts import (
    TOTAL,
    read_counts,
    read_total,
    share,
    single_trials,
    whole_numbers,
)
from bmmtools_cli.models.families.detection import STIMULUS, DetectionModel

SPACING = Parameter(
    "spacing",
    "log of the spread of the thresholds",
    "identity",
    Priors("normal(0, 0.5)", "normal(0, 0.3)", "exponential(2)"),
    Priors("normal(-0.5, 0.3)", "normal(0, 0.2)", "normal(0, 0.2)"),
    typical=-0.5,
    typical_sd=0.2,
)


def _delta(gap: int, meaning: str, typical: float) -> Parameter:
    return Parameter(
        f"delta{gap}",
        f"log of the gap between thresholds {gap} and {gap + 1}{meaning}",
        "identity",
        Priors("normal(0, 1)", "normal(0, 0.5)", "exponential(2)"),
        Priors(f"normal({typical}, 0.3)", "normal(0, 0.2)", "normal(0, 0.2)"),
        typical=typical,
        typical_sd=0.2,
    )


class SdtRating(DetectionModel):
    """Thresholds cut the evidence into ratings, from 1 ("surely noise") to "surely signal".

    The criterion is the middle threshold, or the centre of the middle category. A design's
    n_trials counts the trials of each stimulus class. A file has a row of counts per stimulus
    class, or a row per trial with its rating. One condition identifies sdratio: free it to
    estimate the slope of the ROC.
    """

    name = "sdt_rating"
    title = "Signal detection with confidence ratings"
    citation = "Green & Swets (1966); Selker et al. (2019), Behavior Research Methods"
    variants = (
        {},
        {"threshold_type": "equidistant", "version": "bias", "n_ratings": 5},
        {"threshold_type": "log_distance", "dist": "gumbel_min"},
        {"threshold_type": "softmax", "dist": "gumbel_max"},
        {"threshold_type": "log_ratio", "dist": "logistic"},
    )

    n_ratings: int | None = Field(None, ge=3, le=20)
    """The number of categories, K; 6 if left out."""
    threshold_type: Literal[
        "parsimonious", "equidistant", "log_distance", "softmax", "log_ratio"
    ] = "parsimonious"
    """What sets the gaps between thresholds. parsimonious: threshold k lies
    exp(spacing) log(k / (K - k)) from the criterion. equidistant: each gap is exp(spacing).
    log_distance: gap i is exp(delta_i). softmax: the gaps average exp(spacing), and exp(delta_i)
    is gap i over the last. log_ratio: exp(delta_i) is gap i over one nearer the middle."""

    @model_validator(mode="after")
    def _check_ratio_gaps(self) -> Self:
        if self.threshold_type == "log_ratio" and self.n_categories < 4:
            raise ValueError("log_ratio needs at least 4 ratings. With 3, use equidistant.")
        return self

    @property
    def n_categories(self) -> int:
        return self.n_ratings or 6

    def _reference_gap(self, gap: int) -> int | None:
        """The gap that a log_ratio gap is a multiple of."""
        middle = self.n_categories // 2
        if gap == middle:
            return None
        if gap < middle - 1:
            return middle - 1
        return middle + 1 if gap > middle + 1 and self.n_categories % 2 else middle

    def gap_parameters(self) -> tuple[Parameter, ...]:
        gaps = range(1, self.n_categories - 1)
        match self.threshold_type:
            case "log_distance":
                return tuple(_delta(gap, "", SPACING.typical) for gap in gaps)
            case "softmax":
                return SPACING, *(_delta(gap, ", over the last gap", 0) for gap in gaps[:-1])
            case "log_ratio":
                return tuple(
                    _delta(gap, f", over gap {reference}", 0)
                    if (reference := self._reference_gap(gap))
                    else _delta(gap, "", SPACING.typical)
                    for gap in gaps
                )
        return (SPACING,)

    def columns(self) -> tuple[Column, ...]:
        return (
            STIMULUS,
            TOTAL,
            Column("counts", "a column per rating, from 1 up", "response", True, optional=True),
            Column("rating", "in place of counts: one trial's rating", "response", optional=True),
        )

    def offsets_from_criterion(self, eta: Mapping[str, np.ndarray]) -> np.ndarray:
        n = self.n_categories
        values = np.column_stack([eta[parameter.name] for parameter in self.gap_parameters()])
        gaps = np.exp(values)
        match self.threshold_type:
            case "parsimonious":
                return gaps * special.logit(np.arange(1, n) / n)
            case "equidistant":
                gaps = np.tile(gaps, n - 2)
            case "softmax":
                shares = special.softmax(np.pad(values[:, 1:], ((0, 0), (0, 1))), axis=1)
                gaps = (n - 2) * gaps[:, :1] * shares
            case "log_ratio":
                for gap in sorted(range(1, n - 1), key=lambda gap: abs(gap - n // 2)):
                    if reference := self._reference_gap(gap):
                        gaps[:, gap - 1] *= gaps[:, reference - 1]
        thresholds = np.pad(gaps.cumsum(axis=1), ((0, 0), (1, 0)))
        return thresholds - np.median(thresholds, axis=1, keepdims=True)

    def gap_arguments(self) -> dict[str, StanValue]:
        n = self.n_categories
        factor, log_gaps = np.ones(n - 2), np.eye(n - 2)
        match self.threshold_type:
            case "parsimonious":
                factor, log_gaps = np.diff(special.logit(np.arange(1, n) / n)), np.ones((1, n - 2))
            case "equidistant":
                log_gaps = np.ones((1, n - 2))
            case "softmax":
                factor, log_gaps = (n - 2) * factor, np.eye(n - 2, k=-1)
            case "log_ratio":
                for gap in range(1, n - 1):
                    link = gap
                    while link := self._reference_gap(link) or 0:
                        log_gaps[link - 1, gap - 1] = 1
        from_first = np.triu(np.ones((n - 2, n - 1)), k=1)
        return {
            "softmax_gaps": int(self.threshold_type == "softmax"),
            "gap_map": np.pad(log_gaps, ((2, 1), (0, 0))),
            "offsets": factor[:, None] * (from_first - np.median(from_first, axis=1)[:, None]),
        }

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        return {"counts": self.draw_counts(rng, eta, rows)}

    def read(self, rows: Rows) -> Rows:
        n = self.n_categories
        if "counts" in rows:
            counts, found = read_counts(rows["counts"], "a count"), rows["counts"].shape[1]
            fits = found == n
        elif "rating" in rows:
            rating = whole_numbers(rows["rating"], "rating", low=1)
            counts, found = single_trials(rows, rating - 1, n), int(rating.max())
            # A shorter scale must not pass for the default one with its top never used.
            fits = found <= n if self.n_ratings else found == n
        else:
            raise InputError(
                "The data need counts, as in data: {columns: {counts: [r1, r2, ...]}}, "
                "or a column rating with a row per trial."
            )
        if not fits:
            raise InputError(
                f"The data have {found} ratings, but the model has {n}. State the length of the "
                f"scale, as in model: {{name: sdt_rating, n_ratings: {found}}}."
            )
        design = {name: x for name, x in self.read_design(rows).items() if name != "rating"}
        return design | {"counts": counts, "n_trials": read_total(rows, counts)}

    def category_counts(self, rows: Rows) -> np.ndarray:
        counts = self.counts_of(rows, "counts")
        if counts.shape[1] != self.n_categories:
            raise InputError("The simulated and the fitted model need the same n_ratings.")
        return counts

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {f"mean rating of {kind}": (1, self.n_categories) for kind in ("noise", "signals")}

    def statistics(self, rows: Rows) -> dict[str, float]:
        noise, signal = self.counts_by_stimulus(rows)
        both, ratings = noise + signal, np.arange(1, self.n_categories + 1)
        return {
            "mean rating of noise": share(noise @ ratings, noise.sum()),
            "mean rating of signals": share(signal @ ratings, signal.sum()),
            "share of extreme ratings": share(both[0] + both[-1], both.sum()),
        }


MODEL = SdtRating
