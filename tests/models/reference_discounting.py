"""Discounting densities from SciPy's distributions and the curves written out afresh."""

import numpy as np
from scipy import special, stats

from bmmtools_cli.models.library.dd_choice import DdChoice
from bmmtools_cli.models.library.dd_indifference import DdIndifference
from tests.models.reference import ReferenceCase

INFORMATIVE_VALUES = {"dd_indifference(boundary=zoib)": {"zoi": 0.0, "coi": 0.0}}

K = np.array([0.01, 0.3, 0.002, 0.05, 0.02])
S = np.array([1.0, 0.6, 1.7, 0.9, 1.2])
X = np.array([30.0, 7, 365, 0, 90])
CURVES = {
    "mazur": 1 / (1 + K * X),
    "exponential": np.exp(-K * X),
    "green-myerson": 1 / (1 + K * X) ** S,
    "rachlin": 1 / (1 + K * X**S),
}


def indifference_cases(equation, curve):
    y, phi = np.array([0.8, 0.25, 0.4, 0.99, 0.001]), np.array([10, 3, 80, 20, 0.7])
    mean = 1e-6 + (1 - 2e-6) * curve
    beta = stats.beta(mean * phi, (1 - mean) * phi)
    shape = [np.log(K), np.log(S)][: 1 + (equation in ("green-myerson", "rachlin"))]

    def case(label, options, columns, y, expected):
        model = DdIndifference(equation=equation, **options)
        eta = np.column_stack([*shape, *columns])
        label = f"dd_indifference {equation} {label}"
        return ReferenceCase(label, model, eta, {"x": X, "y": y}, expected, 1e-8)

    yield case("beta", {}, [np.log(phi)], y, beta.logpdf(y))
    censored = np.array([1e-12, 1e-12, 1e-12, 1 - 1e-12, 1e-12])
    inwards = np.where(censored < 0.5, mean, 1 - mean)
    expected = stats.beta.logcdf(1e-12, 5 * inwards, 5 * (1 - inwards))
    yield case("censored", {}, [np.full(5, np.log(5))], censored, expected)
    expected = stats.norm.logpdf(y, curve, 1 / phi)
    yield case("gaussian", {"family": "gaussian"}, [-np.log(phi)], y, expected)
    inflated = np.array([0, 1, *y[2:]])
    expected = np.r_[np.log([0.2 * 0.7, 0.2 * 0.3]), np.log(0.8) + beta.logpdf(y)[2:]]
    columns = [np.log(phi), *special.logit(np.outer([0.2, 0.3], np.ones(5)))]
    yield case("zoib", {"boundary": "zoib"}, columns, inflated, expected)


def choice_case(equation):
    rows = {
        "ss_amount": np.array([40.0, 11, 78, 20, 55]),
        "ll_amount": np.array([65.0, 30, 80, 25, 75]),
        "delay": X,
        "choice": np.array([1.0, 0, 1, 0, 0]),
    }
    gamma, b0 = np.array([4, 1, 9, 0.5, 3]), np.array([0, 0.5, -1, 0, 2])
    odds = b0 + gamma * (rows["ll_amount"] / rows["ss_amount"] * CURVES[equation] - 1)
    expected = stats.bernoulli.logpmf(rows["choice"], special.expit(odds))
    eta = np.column_stack([np.log(K), np.log(gamma), b0])
    model = DdChoice(equation=equation, bias=True)
    return ReferenceCase(f"dd_choice {equation}", model, eta, rows, expected, 1e-8)


def cases():
    indifference = [case for item in CURVES.items() for case in indifference_cases(*item)]
    return [*indifference, choice_case("mazur"), choice_case("exponential")]
