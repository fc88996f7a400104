"""Yes/no detection or recognition."""

from collections.abc import Mapping

import numpy as np

from bmmtools_cli.models.base import Column, Rows
from bmmtools_cli.models.families.counts import read_successes, share
from bmmtools_cli.models.families.detection import STIMULUS, DetectionModel


class SdtYesNo(DetectionModel):
    """A person says "yes" when the evidence exceeds a criterion.

    A design's n_trials counts the trials of each stimulus class, so 50 means 100 in all. A file
    has a row of counts per stimulus class or, without n_trials, a row per trial.

    One hit rate and one false-alarm rate cannot identify sdratio as well: free it only if the
    criterion moves between conditions that share d. At perfect accuracy only the prior bounds d.
    """

    name = "sdt_yn"
    title = "Signal detection with yes/no responses"
    citation = "Green & Swets (1966), Signal Detection Theory and Psychophysics"
    variants = (
        {},
        {"version": "bias"},
        {"dist": "logistic"},
        {"dist": "gumbel_min"},
        {"dist": "gumbel_max"},
    )

    def columns(self) -> tuple[Column, ...]:
        return (
            STIMULUS,
            Column("n_trials", "trials in the row; 1 if left out", "input", optional=True),
            Column("response", 'how many of them were answered "yes"', "response"),
        )

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        return {"response": self.draw_counts(rng, eta, rows)[:, 1]}

    def read(self, rows: Rows) -> Rows:
        return self.read_design(rows) | read_successes(rows, '"yes"')

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        n_trials = rows.get("n_trials", np.ones(len(subject)))
        rates = self.statistics(rows | {"n_trials": n_trials})
        if rates["hit rate"] < rates["false-alarm rate"]:
            return ['"Yes" is rarer for signals than for noise. Is a column coded in reverse?']
        return []

    def category_counts(self, rows: Rows) -> np.ndarray:
        return np.column_stack([rows["n_trials"] - rows["response"], rows["response"]])

    def cautions(self, by: Mapping[str, tuple[str, ...]]) -> list[str]:
        if not {"d", self.version, "sdratio"} <= set(by):
            return []
        d, criterion, ratio = (set(by[name]) for name in ("d", self.version, "sdratio"))
        # With the bias held, a change of d moves the criterion too.
        moving = (criterion - d) | (d - criterion if self.version == "bias" else set())
        if moving - ratio:
            return []
        return [
            "sdratio is not identified: even a converged fit returns its prior, and d will "
            f"depend on that prior. Let {self.version} differ between conditions that share d and "
            "sdratio, collect ratings (sdt_rating), or leave sdratio fixed."
        ]

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {"hit rate": (0, 1), "false-alarm rate": (0, 1)}

    def statistics(self, rows: Rows) -> dict[str, float]:
        noise, signal = self.counts_by_stimulus(rows)
        return {
            "hit rate": share(signal[1], signal.sum()),
            "false-alarm rate": share(noise[1], noise.sum()),
        }


MODEL = SdtYesNo
