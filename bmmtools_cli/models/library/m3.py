"""The memory measurement model: recall from categories of candidates."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator
from scipy import special

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models.base import Column, Parameter, Priors, Rows, StanValue, refuse_rows
from bmmtools_cli.models.expressions import (
    NAME,
    Call,
    Expression,
    evaluate,
    names_in,
    parse,
    substitute,
)
from bmmtools_cli.models.families.counts import (
    TOTAL,
    category_columns,
    count_arguments,
    edge_corrected,
    log_coefficients,
    read_categories,
    refuse_reserved,
    share,
    whole_numbers,
)
from bmmtools_cli.models.families.identifiability import CheckedCountModel
from bmmtools_cli.models.links import LINKS

MAX_CATEGORIES = 30
MAX_PARAMETERS = 30

# Category: its activation and its default number of candidates.
_VERSIONS = {
    "ss": {"corr": ("b + a + c", 1), "other": ("b + a", 4), "npl": ("b", 5)},
    "cs": {
        "corr": ("b + a + c", 1),
        "distc": ("b + f * (a + c)", 1),
        "other": ("b + a", 4),
        "disto": ("b + f * a", 4),
        "npl": ("b", 5),
    },
}

# stan/likelihoods/m3.stan numbers these from 1.
OPERATIONS = (
    *("number", "parameter", "input"),
    *("+", "-", "*", "/", "^"),
    *("exp", "log", "sqrt", "inv_logit"),
)
_INVERSE_LINKS = {"log": "exp", "logit": "inv_logit"}

# Rule and link: the main prior, and the typical value on the link scale.
_DEFAULTS = {
    ("simple", "log"): ("normal(1, 1)", 0.5),
    ("simple", "identity"): ("normal(10, 4)", 10.0),
    ("simple", "logit"): ("logistic(0, 1)", 0.0),
    ("softmax", "log"): ("normal(0, 1)", 0.5),
    ("softmax", "identity"): ("normal(3, 1)", 2.0),
    ("softmax", "logit"): ("logistic(0, 1)", 0.0),
}
_MEANINGS = {
    "c": "activation from the cue's context",
    "a": "activation of every list item",
    "f": "share of activation that distractors keep",
}


def _parameter(
    name: str, link: str, main: str, typical: float, sd: float = 0.5, effect_sd: float = 0.5
) -> Parameter:
    return Parameter(
        name,
        _MEANINGS.get(name, "a source of activation"),
        link,
        Priors(main, f"normal(0, {effect_sd})", "exponential(1)"),
        Priors(f"normal({typical:g}, 0.5)", "normal(0, 0.3)", f"normal(0, {max(0.5, sd / 2)})"),
        typical,
        sd,
    )


_BASELINE = replace(
    _parameter("b", "log", "normal(-2.3, 1)", float(np.log(0.1)), 0),
    meaning="activation of every candidate, which sets the scale",
    kind="fixed",
)


def _parses(text: str) -> str:
    parse(text)
    return text


class M3(CheckedCountModel):
    """Each candidate is recalled in proportion to its activation (simple) or its exp (softmax).

    Version ss (simple span) has the categories corr (the correct item, b + a + c), other (another
    list item, b + a) and npl (not presented, b). Version cs (complex span) adds distc (the
    distractor in the cued position, b + f (a + c)) and disto (another distractor, b + f a).
    Version custom takes `activations`. b is 0.1 under the simple rule and 0 under softmax.

    A file has a column of counts per category, or a row per trial whose response names one.
    The numbers of candidates are in columns such as n_corr, or in `num_options`; both are matched
    by name. Without npl responses only the prior bounds a, and without errors c.
    """

    name = "m3"
    title = "Memory measurement model for recall from candidates"
    citation = "Oberauer & Lewandowsky (2019), Psychological Review 126, 880-932"
    likelihood = "m3"
    stan_includes = ("counts",)
    variants = (
        {},
        {"choice_rule": "simple"},
        {"version": "cs"},
        {"version": "cs", "choice_rule": "simple"},
        *(
            {
                "version": "custom",
                "choice_rule": rule,
                "activations": {"corr": "b+a+c", "other": "b+a", "dist": "b+d", "npl": "b"},
                "links": dict.fromkeys("acd", link),
                "num_options": {"corr": 1, "other": 4, "dist": 5, "npl": 5},
            }
            for rule, link in [("softmax", "identity"), ("simple", "log")]
        ),
    )

    version: Literal["ss", "cs", "custom"] = "ss"
    """Simple span, complex span, or your own categories."""
    choice_rule: Literal["softmax", "simple"] = "softmax"
    """How activations become probabilities."""
    activations: dict[str, Annotated[str, AfterValidator(_parses)]] = Field(
        {}, max_length=MAX_CATEGORIES
    )
    """For custom: an expression per category, each containing b, such as `corr: b + a + c`."""
    links: dict[str, Literal["log", "identity", "logit"]] = Field({}, max_length=MAX_PARAMETERS)
    """For custom: the link of each parameter."""
    inputs: tuple[str, ...] = Field((), max_length=MAX_PARAMETERS)
    """For custom: names in the activations that are columns or factors, such as a time."""
    num_options: dict[str, Annotated[int, Field(ge=0, le=10**6)]] = Field({})
    """Candidates per category where no column or factor n_<category> gives them. Simulations
    assume 1 for corr and distc, 4 for other and disto, and 5 for npl."""

    @model_validator(mode="after")
    def _check_definition(self) -> Self:
        if self.version == "custom":
            self._check_custom()
        elif self.activations or self.links or self.inputs:
            raise ValueError("activations, links and inputs need version: custom.")
        for category in self.num_options:
            if category not in self.categories:
                offer = suggest(category, self.categories)
                raise ValueError(f"num_options names no category '{category}'. {offer}")
        return self

    def _check_custom(self) -> None:
        if len(self.activations) < 2:
            raise ValueError("add activations for 2 or more categories, such as corr: b + c.")
        for category, text in self.activations.items():
            if not NAME.fullmatch(category):
                raise ValueError(f"name the category {category!r} with letters, digits and _ only.")
            if "b" not in names_in(parse(text)):
                raise ValueError(f"the activation of {category} must contain the baseline, b.")
        options = [f"n_{category}" for category in self.categories]
        refuse_reserved(self.categories, "category", ["response", *options, *self.inputs])
        refuse_reserved(self.inputs, "input", ["response", "b", *options, *self.links])
        refuse_reserved(self.links, "parameter", [*type(self).model_fields, *options])
        used = [name for name in names_in(*map(parse, self.activations.values())) if name != "b"]
        for name in used:
            if name not in self.links and name not in self.inputs:
                raise ValueError(
                    f"'{name}' needs a link, as in links: {{{name}: log}}, or a place in inputs."
                )
        for name in (*self.links, *self.inputs):
            if name not in used:
                raise ValueError(
                    f"'{name}' is no parameter or input of the activations. Remove it."
                )
        if not self.links:
            raise ValueError("the activations have no parameter to estimate.")

    @property
    def categories(self) -> list[str]:
        """Sorted for custom, so that the order of a plan's keys changes no number."""
        return sorted(self.activations) or list(_VERSIONS[self.version])

    def _trees(self) -> list[Expression]:
        texts = self.activations or {name: x[0] for name, x in _VERSIONS[self.version].items()}
        # A shift of every activation has no effect under softmax, so b is no parameter there.
        constants = {"b": 0.0} if self.choice_rule == "softmax" else {}
        return [substitute(parse(texts[category]), constants) for category in self.categories]

    def parameters(self) -> tuple[Parameter, ...]:
        rule = self.choice_rule
        if self.version == "custom":
            own = [
                replace(_parameter(name, link, *_DEFAULTS[rule, link]), meaning="as in activations")
                for name, link in sorted(self.links.items())
            ]
        elif rule == "simple":
            own = [
                _parameter("c", "log", "normal(3, 1)", 1.6, 1.6),
                _parameter("a", "log", "normal(0, 1)", -0.3, 0.7),
            ]
        else:
            own = [_parameter(name, "identity", *_DEFAULTS[rule, "identity"]) for name in "ca"]
        if self.version == "cs":
            own.append(_parameter("f", "logit", *_DEFAULTS[rule, "logit"], effect_sd=1))
        return (*own, _BASELINE) if rule == "simple" else tuple(own)

    def columns(self) -> tuple[Column, ...]:
        return (
            *(Column(name, "an input of the activations", "input") for name in self.inputs),
            *(
                Column(f"n_{name}", f"candidates of the category {name}", "input", optional=True)
                for name in self.categories
            ),
            TOTAL,
            *category_columns(self.categories),
        )

    def _candidates(self, rows: Rows, defaults: Mapping[str, int]) -> Rows:
        stated, n_rows = {**defaults, **self.num_options}, len(next(iter(rows.values())))
        candidates = {}
        for category in self.categories:
            column = f"n_{category}"
            if column not in rows and category not in stated:
                raise InputError(
                    f"How many candidates has the category {category}? Give a column or factor "
                    f"{column}, or model: {{name: m3, num_options: {{{category}: ...}}}}."
                )
            values = rows[column] if column in rows else np.full(n_rows, stated[category])
            candidates[column] = whole_numbers(values, column)
        refuse_rows(np.sum(list(candidates.values()), axis=0) == 0, "no category has a candidate.")
        return candidates

    def _matrix(self, rows: Rows, prefix: str = "") -> np.ndarray:
        return np.column_stack([self.counts_of(rows, prefix + name) for name in self.categories])

    def _probabilities(self, eta: Mapping[str, np.ndarray], rows: Rows) -> np.ndarray:
        """NaN in rows whose activations the choice rule cannot take."""
        values = {p.name: LINKS[p.link].inverse(eta[p.name]) for p in self.parameters()}
        values |= {name: rows[name].astype(float) for name in self.inputs}
        candidates = self._matrix(rows, "n_")
        strength = np.column_stack(
            [np.broadcast_to(evaluate(tree, values), len(candidates)) for tree in self._trees()]
        )
        with np.errstate(all="ignore"):
            strength = np.log(strength) if self.choice_rule == "simple" else strength
            strength = np.where(np.isfinite(strength), strength, np.nan)
            return special.softmax(strength + np.log(candidates), axis=1)

    def identifying_probabilities(self, eta: Mapping[str, np.ndarray]) -> np.ndarray:
        n_rows, rng = len(next(iter(eta.values()))), np.random.default_rng(0)
        design = {
            f"n_{x}": np.full(n_rows, self.num_options.get(x, 1) > 0) * 1.0 for x in self.categories
        }
        # Inputs are taken to vary enough: one design per parameter.
        inputs = [{x: np.full(n_rows, rng.uniform(0.2, 1)) for x in self.inputs} for _ in eta]
        return np.hstack([self._probabilities(eta, design | each) for each in inputs])

    def simulate(
        self, rng: np.random.Generator, eta: Mapping[str, np.ndarray], rows: Rows, unit: np.ndarray
    ) -> Rows:
        for name in set(self.inputs) - set(rows):
            raise InputError(f"Give the input {name} its values, as a factor or under trials.")
        defaults = {name: x[1] for name, x in _VERSIONS.get(self.version, {}).items()}
        candidates = self._candidates(rows, defaults)
        probabilities = self._probabilities(eta, rows | candidates)
        if np.isnan(probabilities).any():
            raise InputError(
                "These parameter values give an activation that is undefined or, under the simple "
                "rule, not above 0. Change the values, or use links that keep it positive."
            )
        counts = rng.multinomial(rows["n_trials"].astype(int), probabilities)
        return candidates | dict(zip(self.categories, counts.T, strict=True))

    def read(self, rows: Rows) -> Rows:
        candidates = self._candidates(rows, {})
        possible = self._matrix(candidates, "n_") > 0
        return read_categories(rows | candidates, self.categories, possible, "no candidates")

    def _unused(self, empty: Set[str]) -> list[Parameter]:
        """The parameters that only these categories depend on."""
        trees = zip(self.categories, self._trees(), strict=True)
        used = names_in(*(tree for category, tree in trees if category not in empty))
        return [p for p in self.parameters() if p.name not in used and p.kind != "fixed"]

    def notes(self, rows: Rows, subject: np.ndarray) -> list[str]:
        empty = {name for name in self.categories if np.any(rows.get(f"n_{name}", 1) == 0)}
        return [
            f"{p.name} has no effect in rows without candidates for {' and '.join(sorted(empty))}. "
            f"A value of {p.name} that only such rows inform stays at its prior; "
            f"fit: {{by: {{{p.name}: []}}}} shares one across conditions."
            for p in self._unused(empty)
        ]

    def pinned(self, condition: Mapping[str, Any]) -> dict[str, float]:
        stated = {x: condition.get(f"n_{x}", self.num_options.get(x)) for x in self.categories}
        empty = {category for category, number in stated.items() if number in (0, "0")}
        return {p.name: p.typical for p in self._unused(empty)}

    def features(self, rows: Rows, free: Set[str]) -> Rows:
        design = np.column_stack([self._matrix(rows, "n_"), *(rows[x] for x in self.inputs)])
        return {"design": design.astype(float), "counts": self._matrix(rows)}

    def _steps(self) -> dict[str, StanValue]:
        """The activations as a list of steps, in which equal terms are computed once."""
        parameters = {p.name: (i, p.link) for i, p in enumerate(self.parameters(), start=1)}
        steps: dict[tuple[int, int, int, float], int] = {}

        def add(operation: str, left: int = 0, right: int = 0, number: float = 0) -> int:
            step = OPERATIONS.index(operation) + 1, left, right, number
            return steps.setdefault(step, len(steps) + 1)

        def visit(tree: Expression) -> int:
            if isinstance(tree, Call):
                return add(tree.operation, *map(visit, tree.arguments))
            if not isinstance(tree, str):
                return add("number", number=tree)
            if tree in self.inputs:
                return add("input", self.inputs.index(tree) + 1)
            column, link = parameters[tree]
            eta = add("parameter", column)
            return add(_INVERSE_LINKS[link], eta) if link in _INVERSE_LINKS else eta

        activation = np.array([visit(tree) for tree in self._trees()])
        operation, left, right, number = map(np.array, zip(*steps, strict=True))
        return {
            "operation": operation,
            "left": left,
            "right": right,
            "number": number.astype(float),
            "activation": activation,
        }

    def stan_data(self, features: Rows, unit: np.ndarray, free: Set[str]) -> dict[str, StanValue]:
        counts, n = features["counts"], len(self.categories)
        designs, design_of_row = np.unique(
            np.column_stack([unit, features["design"]]), axis=0, return_inverse=True
        )
        candidates, inputs = designs[:, 1 : n + 1], designs[:, n + 1 :]
        log_candidates = np.where(candidates > 0, np.log(np.maximum(candidates, 1)), -1e30)
        slot = np.arange(n) * len(designs) + design_of_row.reshape(-1, 1)
        chosen = np.bincount(slot.ravel(), counts.ravel()).reshape(n, -1) + (candidates.T > 0)
        return {
            "softmax_rule": int(self.choice_rule == "softmax"),
            **self._steps(),
            "design_unit": designs[:, 0].astype(int) + 1,
            "design": np.hstack([log_candidates, inputs]),
            "favourite": chosen.argmax(axis=0) * len(designs) + np.arange(len(designs)) + 1,
            **count_arguments(counts, slot, log_coefficients(counts)),
        }

    def closed_form(self, rows: Rows) -> dict[str, float]:
        if self.version != "ss":
            return {}
        candidates = self._matrix(rows, "n_")
        if (candidates != candidates[0]).any() or not candidates.all():
            return {"c": np.nan, "a": np.nan}
        corr, other, npl = edge_corrected(self._matrix(rows).sum(axis=0)) / candidates[0]
        if self.choice_rule == "softmax":
            return {"c": float(np.log(corr / other)), "a": float(np.log(other / npl))}
        over_b = {"c": (corr - other) / npl, "a": other / npl - 1}
        return {
            name: float(_BASELINE.typical + np.log(x)) if x > 0 else np.nan
            for name, x in over_b.items()
        }

    def extremes(self) -> dict[str, tuple[float, float]]:
        return {f"share of {next(iter(self.categories))}": (0, 1)}

    def statistics(self, rows: Rows) -> dict[str, float]:
        total = self._matrix(rows).sum()
        return {f"share of {name}": share(rows[name].sum(), total) for name in self.categories}


MODEL = M3
