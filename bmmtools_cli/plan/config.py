"""A plan as frozen configs. What its names refer to is resolved in `design`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from bmmtools_cli.plan.benchmark import Benchmark
from bmmtools_cli.plan.cluster import Cluster
from bmmtools_cli.plan.data import Data
from bmmtools_cli.plan.model_recovery import ModelRecovery
from bmmtools_cli.plan.predictive import PosteriorCheck, PriorCheck
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.plan.sbc import Sbc
from bmmtools_cli.plan.section import Count, Level, Names, Number, Section, Whole
from bmmtools_cli.plan.targets import Precision, Target
from bmmtools_cli.plan.truth import Amount, TruthLine
from bmmtools_cli.plan.validation import CrossCheck, Validation

MAX_LEVELS = 100
MAX_REPLICATIONS = 100_000

ModelChoice = str | dict[str, Any]
Trials = dict[str, Any]


def _levels_alone(given: Any) -> Any:
    return {"levels": given} if isinstance(given, list) else {} if given is None else given


class Condition(Section):
    levels: tuple[Level, ...] = Field(default=(), max_length=MAX_LEVELS)
    """The first is the reference. A data file supplies them if they are left out."""
    between: bool | None = None
    """Each subject is in one level only."""
    allocation: tuple[Annotated[Number, Field(gt=0)], ...] | None = None
    """Relative group sizes."""

    @model_validator(mode="after")
    def _consistent(self) -> Condition:
        if len({level.casefold() for level in self.levels}) < len(self.levels):
            raise ValueError("A level is repeated. Remove one.")
        if self.allocation is not None and not self.between:
            raise ValueError("`allocation` is for groups of subjects. Add between: true.")
        if self.allocation is not None and len(self.allocation) != len(self.levels):
            raise ValueError(f"`allocation` needs one number per level: {len(self.levels)}.")
        return self


class Covariate(Section):
    mean: Number | None = None
    """Default: 0, or that of the data."""
    sd: Annotated[Number, Field(gt=0)] | None = None
    """Of the observed scores. Default: 1, or that of the data."""
    reliability: Annotated[Number, Field(gt=0, le=1)] = 1
    """Correlations refer to the true score, which has this share of the variance."""


class Component(Section):
    model: ModelChoice
    fit_model: ModelChoice | None = None
    """Fit this model to the data of `model`."""
    n_trials: Count | None = None
    trials: Trials = {}
    conditions: Names | None = None
    """The within-subject factors of this component. Default: all."""


class Fit(Section):
    model: ModelChoice | None = None
    """Fit this model to the data of the plan's `model`."""
    by: dict[str, Names] = {}
    """Per parameter, the factors that split it and the covariates that predict it."""
    fixed: dict[str, Number] = {}
    """Values on the natural scale."""
    shared: Names = ()
    """Parameters with one value for all subjects."""
    varying: Names = ()
    """Parameters with a value per subject, where the model's default is fixed or shared."""
    coding: Literal["cell", "contrast"] = "cell"
    additive: bool = False
    """Main effects only; needs contrast coding."""
    correlated: Literal["none", "within", "all"] | None = None
    joint: bool = False
    """Fit all components and covariates in one model."""
    two_step: bool = True
    """Beside a joint fit, fit the components separately and correlate their estimates."""
    ml: bool = False
    """Also estimate each subject alone, by maximum likelihood."""

    @model_validator(mode="after")
    def _additive_contrasts(self) -> Fit:
        if self.additive and self.coding != "contrast":
            raise ValueError("`additive` leaves out interactions, so it needs coding: contrast.")
        return self


class Plan(Section):
    seed: Whole = 0
    model: ModelChoice | None = None
    components: dict[str, Component] = {}
    conditions: dict[str, Annotated[Condition, BeforeValidator(_levels_alone)]] = {}
    covariates: dict[str, Annotated[Covariate, BeforeValidator(lambda given: given or {})]] = {}
    trials: Trials = {}
    """Each input's value trial by trial, or {file: items.csv}."""
    truth: dict[str, TruthLine | str] = {}
    """A line per parameter; `from` and `use` name a fitted pilot."""
    correlations: dict[str, Amount] = {}
    loadings: dict[str, dict[str, Annotated[Number, Field(ge=-1, le=1)]]] = {}
    """Per latent factor, the terms that load on it."""
    subjects: Literal["redraw", "fixed"] = "redraw"
    """fixed keeps the same people in all replications of a design."""
    effects: dict[str, dict[str, Any]] = {}
    null_values: dict[str, Number] = {}
    """The link-scale value that a term is tested against. Default: 0."""
    grid: dict[str, Any] | list[dict[str, Any]] | None = None
    replications: Count = Field(default=20, le=MAX_REPLICATIONS)
    fit: Fit = Fit()
    priors: dict[str, str] = {}
    sampler: Sampler = Sampler()
    precision: Precision = {}
    targets: tuple[Target, ...] = ()
    data: Data | None = None
    sbc: Sbc | None = None
    prior_check: PriorCheck | None = None
    posterior_check: PosteriorCheck | None = None
    model_recovery: ModelRecovery | None = None
    benchmark: Benchmark | None = None
    cross_check: CrossCheck | None = None
    validation: Validation | None = None
    cluster: Cluster | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, given: Any) -> Any:
        """A heading whose lines are all commented out counts as absent."""
        if not isinstance(given, dict):
            return given
        return {k: x for k, x in given.items() if x is not None or k not in cls.model_fields}

    @model_validator(mode="after")
    def _one_source_of_models(self) -> Plan:
        if (self.model is None) == (not self.components):
            raise ValueError("Give either `model` or `components`. `bmmtools models` lists models.")
        if self.components and (self.trials or self.fit.model):
            raise ValueError("With `components`, put `trials` and `fit_model` in each component.")
        return self
