"""The simulator of groups.stan. Names and shapes are the program's; Stan counts from 1."""

import numpy as np


def simulate(rng, n, n_groups, n_types):
    mu = rng.normal(0, 1, (n_groups, n_types))
    sigma = rng.exponential(1, n_types)
    group, kind = rng.integers(n_groups, size=n), rng.integers(n_types, size=n)
    truth = {"mu": mu, "sigma": sigma, "nu": rng.normal(0, 1)}
    sizes = {"n": n, "n_groups": n_groups, "n_types": n_types}
    y = rng.normal(mu[group, kind], sigma[kind])
    return truth, sizes | {"group": group + 1, "kind": kind + 1, "y": y}


def log_lik(values, data):
    group, kind = data["group"] - 1, data["kind"] - 1
    mean, sd = values["mu"][group, kind], values["sigma"][kind]
    return -0.5 * ((data["y"] - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def derived(values, data):
    return {"grand_mean": values["mu"].mean()}
