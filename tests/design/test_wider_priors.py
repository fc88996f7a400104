import pytest

from bmmtools_cli.design.wider_priors import widen
from bmmtools_cli.models.priors import coefficient_prior, sd_prior


@pytest.mark.parametrize(
    ("prior", "wider"),
    [
        (coefficient_prior("normal(-4, 2.5)", "log"), "normal(-4, 5)"),
        (coefficient_prior("student_t(3, 1, 1)", "log"), "student_t(3, 1, 2)"),
        (coefficient_prior("gamma(2, 0.1)", "log"), "gamma(1, 0.05)"),
        (coefficient_prior("beta(1, 3)", "logit"), "beta(0.5, 1.5)"),
        (sd_prior("exponential(4)"), "exponential(2)"),
        (sd_prior("gamma(2, 4)"), "gamma(2, 2)"),
        (sd_prior("normal(0, 0.5)"), "half_normal(1)"),
    ],
)
def test_every_prior_gets_wider(prior, wider):
    assert str(widen(prior, 2)) == wider
    assert widen(prior, 2).iqr > 1.3 * prior.iqr
