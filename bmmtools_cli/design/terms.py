"""The named quantities of a fit, and their values in any state: a draw, the truth or the prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bmmtools_cli.design.factors import pair_name
from bmmtools_cli.design.hierarchy import State
from bmmtools_cli.design.layout import Layout, Placed
from bmmtools_cli.design.priors import coefficient_names
from bmmtools_cli.errors import at_place
from bmmtools_cli.models.priors import Prior


@dataclass(frozen=True)
class Term:
    name: str
    level: str
    stems: tuple[str, ...]
    link: str = "identity"
    id: str | None = None
    # NaN where there is none; the IQR stands in for a variance that does not exist.
    prior_variance: float = np.nan
    prior_iqr: float = np.nan


class Terms:
    """Population means and effects, SDs, correlations, then subjects' values term by term."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        hierarchy = layout.hierarchy
        linear = [each for placed in layout.parameters for each in self._linear(placed)]
        self._weights = np.array([weights for _, weights in linear])
        self._decoding = np.linalg.pinv(hierarchy.coding).round(12)
        # A subject has no value in a condition for which their group has no mean.
        lacking = ~hierarchy.design.any(axis=2)
        self._reported = (lacking @ (self._decoding != 0).T).T == 0
        varying = [
            Term(name, "subject", (coded.stem,), coded.parameter.link if is_mean else "identity")
            for coded in (placed.coded for placed in layout.parameters)
            for name, is_mean in zip(coded.varying.names, coded.varying.is_mean, strict=True)
        ]
        sds = [
            replace(term, level="sd", link="identity", **_spread([prior], np.ones(1)))
            for term, prior in zip(varying, hierarchy.sd_priors, strict=True)
        ]
        size = {index: len(block) for block in hierarchy.blocks for index in block}
        correlations = [
            Term(
                pair_name(varying[i].name, varying[j].name),
                "cor",
                varying[i].stems + varying[j].stems,
                prior_variance=1 / (2 * hierarchy.lkj_shape + size[i] - 1),
            )
            for i, j in hierarchy.pairs
        ]
        self.varying = varying
        self.population = [*(term for term, _ in linear), *sds, *correlations]

    @cached_property
    def subjects(self) -> list[Term]:
        ids = self.layout.dataset.ids
        return [
            Term(term.name, "subject", term.stems, term.link, ids[subject])
            for term, reported in zip(self.varying, self._reported, strict=True)
            for subject in np.flatnonzero(reported)
        ]

    @property
    def all(self) -> list[Term]:
        return self.population + self.subjects

    def _linear(self, placed: Placed) -> list[tuple[Term, np.ndarray]]:
        coded, priors = placed.coded, self.layout.hierarchy.coefficient_priors
        named = [
            (name, is_mean, row)
            for (name, is_mean), row in zip(coefficient_names(coded), coded.reporting, strict=True)
        ]
        cell_means = coded.means.matrix @ coded.reporting[: len(coded.means.names)]
        for name, effect in self.layout.spec.effects.items():
            if effect.of == coded.stem:
                with at_place(("effects", name)):
                    named.append((name, False, effect.over(coded.cells) @ cell_means))
        terms = []
        for name, is_mean, row in named:
            weights = np.zeros(len(priors))
            weights[placed.coefficients] = row
            level, link = (
                ("population", coded.parameter.link) if is_mean else ("effect", "identity")
            )
            terms.append(
                (Term(name, level, (coded.stem,), link, **_spread(priors, weights)), weights)
            )
        return terms

    def values(self, state: State) -> np.ndarray:
        """(term, draw) for `all`, from a state on the reported scale."""
        linear = self._weights @ state.coefficients.T
        return np.vstack([linear, state.sd.T, state.correlation.T, self.of_subjects(state.subject)])

    def of_subjects(self, subject: np.ndarray) -> np.ndarray:
        """(term, draw) for `subjects`, from values as (draw, subject, value)."""
        return np.tensordot(self._decoding, subject, (1, 2)).mT[self._reported]

    def deviations(self, state: State) -> np.ndarray:
        """(draw, subject, varying term): how each subject departs from their group's mean."""
        means = np.tensordot(state.coefficients, self.layout.hierarchy.design, (1, 2))
        return (state.subject - means) @ self._decoding.T

    def reported(self, state: State) -> State:
        """A sampled state with the models' reporting offsets added."""
        coefficients, subject = state.coefficients, state.subject
        for placed, offset in self._offsets(subject):
            coefficients = coefficients.copy()
            is_mean = [is_mean for _, is_mean in coefficient_names(placed.coded)]
            coefficients[:, placed.coefficients] += offset[:, :1] * is_mean
        return replace(state, coefficients=coefficients, subject=self.reported_subjects(subject))

    def reported_subjects(self, sampled: np.ndarray) -> np.ndarray:
        subject = sampled
        for placed, offset in self._offsets(sampled):
            subject = subject.copy()
            subject[:, :, placed.values] += offset[:, :, None]
        return subject

    def shifted_stems(self) -> set[str]:
        """The parameters that are reported with an offset."""
        return {x.coded.stem for x, _ in self._offsets(np.zeros((1, *self.layout.hierarchy.shape)))}

    def _offsets(self, subject: np.ndarray) -> list[tuple[Placed, np.ndarray]]:
        """Each as (draw, subject)."""
        offsets = []
        for task in self.layout.tasks:
            own = {
                each.coded.parameter.name: each
                for each in self.layout.parameters
                if each.coded.task == task.name
            }
            common = {
                name: np.full(subject.shape[:2], role.value)
                if role.kind == "fixed"
                else subject[:, :, own[name].values.start]
                for name, role in task.roles.items()
                if role.kind == "fixed"
                or (role.kind == "shared" and name in own and len(own[name].coded.reporting) == 1)
            }
            for name, offset in task.model.reporting_offsets(common).items():
                offsets.append((own[name], np.broadcast_to(offset, subject.shape[:2])))
        return offsets


def _spread(priors: tuple[Prior, ...] | list[Prior], weights: np.ndarray) -> dict[str, Any]:
    used = [(prior, weight) for prior, weight in zip(priors, weights, strict=True) if weight]
    return {
        "prior_variance": sum(prior.variance * weight**2 for prior, weight in used),
        "prior_iqr": used[0][0].iqr * abs(used[0][1]) if len(used) == 1 else np.nan,
    }
