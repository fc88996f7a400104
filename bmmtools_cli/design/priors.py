"""The prior of each coefficient and SD: the model's default, or the plan's line."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bmmtools_cli.design.coding import CodedParameter
from bmmtools_cli.errors import PlanError, PlanPath, at_place, suggest
from bmmtools_cli.models.priors import Prior, coefficient_prior, lkj_shape, sd_prior

if TYPE_CHECKING:
    from bmmtools_cli.design.layout import Layout


@dataclass(frozen=True)
class PriorChoice:
    """Keys are `kappa`, `effect.kappa`, `sd.kappa`, one term such as `sd.kappa[6]`, and `cor`."""

    lines: Mapping[str, str]
    calibration: bool

    def coefficients(self, coded: CodedParameter) -> list[Prior]:
        defaults = coded.parameter.calibration if self.calibration else coded.parameter.priors
        priors = []
        for name, is_mean in coefficient_names(coded):
            general = coded.stem if is_mean else f"effect.{coded.stem}"
            key, text = self._line([name, general], defaults.main if is_mean else defaults.effect)
            with at_place(("priors", key)):
                priors.append(coefficient_prior(text, coded.parameter.link if is_mean else ""))
        return priors

    def sds(self, coded: CodedParameter) -> list[Prior]:
        defaults = coded.parameter.calibration if self.calibration else coded.parameter.priors
        priors = []
        for name in coded.varying.names:
            key, text = self._line([f"sd.{name}", f"sd.{coded.stem}"], defaults.sd)
            with at_place(("priors", key)):
                priors.append(sd_prior(text))
        return priors

    def lkj_shape(self, default: str) -> float:
        with at_place(("priors", "cor")):
            return lkj_shape(self.lines.get("cor", default))

    def _line(self, keys: Sequence[str], default: str) -> tuple[str, str]:
        lines = {key.replace(" ", ""): (key, text) for key, text in self.lines.items()}
        found = (lines[bare] for key in keys if (bare := key.replace(" ", "")) in lines)
        return next(found, (keys[-1], default))


def coefficient_names(coded: CodedParameter) -> list[tuple[str, bool]]:
    """Each with whether it is a mean."""
    slopes = [(f"{coded.stem}[{name}]", False) for name in coded.role.predictors]
    return [*zip(coded.means.names, coded.means.is_mean, strict=True), *slopes]


def priors_in_force(layout: Layout) -> dict[str, str]:
    """By the key that would set each."""
    hierarchy = layout.hierarchy
    names = [name for each in layout.parameters for name, _ in coefficient_names(each.coded)]
    names += [f"sd.{name}" for name in layout.varying_names]
    priors = hierarchy.coefficient_priors + hierarchy.sd_priors
    texts = [f"{prior}{' on the natural scale' * prior.natural}" for prior in priors]
    correlations = {"cor": f"lkj({hierarchy.lkj_shape:g})"} if len(hierarchy.pairs) else {}
    return dict(zip(names, texts, strict=True)) | correlations


def prior_keys(coded: CodedParameter) -> list[str]:
    names = coefficient_names(coded)
    keys = [coded.stem, *(name for name, _ in names)]
    keys += [f"effect.{coded.stem}" for _, is_mean in names if not is_mean]
    return keys + [f"sd.{key}" for name in coded.varying.names for key in (coded.stem, name)]


def check_prior_keys(
    lines: Mapping[str, str], known: Collection[str], path: PlanPath = ("priors",)
) -> None:
    """A line that no fit of the plan uses is a mistake."""
    bare = {key.replace(" ", "") for key in known}
    for key in lines:
        if key.replace(" ", "") not in bare:
            message = f"The fit has no term '{key}' to put a prior on. {suggest(key, known)}"
            raise PlanError((*path, key), message)
