"""The data of a study, simulated or real, sorted into subjects, conditions and rows."""

from dataclasses import dataclass

import numpy as np

from bmmtools_cli.design.factors import Factors
from bmmtools_cli.models.base import Rows


@dataclass(frozen=True)
class TaskData:
    """A unit is one subject in one within-subject condition. Rows are sorted by unit."""

    rows: Rows
    unit: np.ndarray
    unit_subject: np.ndarray
    # Per factor, between-subject ones too, each unit's level as an index.
    unit_levels: dict[str, np.ndarray]


@dataclass(frozen=True)
class Scores:
    """A covariate's observed values, and the mean and SD that it is taken relative to."""

    values: np.ndarray
    mean: float
    sd: float
    reliability: float


@dataclass(frozen=True)
class Dataset:
    ids: list[str]
    factors: Factors
    # Per between-subject factor, each subject's level as an index.
    groups: dict[str, np.ndarray]
    covariates: dict[str, Scores]
    tasks: dict[str, TaskData]
