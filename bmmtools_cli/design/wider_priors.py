"""A layout with every prior widened, to see how much a fit owes to its priors."""

from dataclasses import replace

from bmmtools_cli.design.layout import Layout
from bmmtools_cli.models.priors import FAMILIES, Prior

_SCALES = {"sd", "scale", "sdlog"}


def with_wider_priors(layout: Layout, factor: float) -> Layout:
    old = layout.hierarchy
    hierarchy = replace(
        old,
        coefficient_priors=tuple(widen(prior, factor) for prior in old.coefficient_priors),
        sd_priors=tuple(widen(prior, factor) for prior in old.sd_priors),
        lkj_shape=min(old.lkj_shape, 1 + (old.lkj_shape - 1) / factor),
    )
    return replace(layout, hierarchy=hierarchy)


def widen(prior: Prior, factor: float) -> Prior:
    """Scales grow and rates shrink. A gamma or beta on a mean keeps its own mean."""
    arguments = []
    for name, value in zip(FAMILIES[prior.family].arguments, prior.arguments, strict=True):
        if name in _SCALES:
            value *= factor
        elif name == "rate" or (prior.natural and name in ("shape", "a", "b")):
            value /= factor
        arguments.append(value)
    return replace(prior, arguments=tuple(arguments))
