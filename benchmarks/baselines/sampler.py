"""NumPyro's NUTS on a hierarchy's priors and a hand-written likelihood, compiled ahead of time."""

import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer.hmc import hmc
from numpyro.infer.util import initialize_model

numpyro.enable_x64()

_FAMILIES = {
    "normal": dist.Normal,
    "student_t": dist.StudentT,
    "cauchy": dist.Cauchy,
    "logistic": dist.Logistic,
    "exponential": dist.Exponential,
    "gamma": dist.Gamma,
    "lognormal": dist.LogNormal,
    "half_normal": dist.HalfNormal,
    "half_student_t": lambda df, scale: dist.FoldedDistribution(dist.StudentT(df, 0, scale)),
    "beta": dist.Beta,
}


def _sample(name, prior):
    value = numpyro.sample(name, _FAMILIES[prior.family](*prior.arguments))
    if not prior.natural:
        return value
    return jnp.log(value) if prior.support == "positive" else jax.scipy.special.logit(value)


def _model(layout, log_lik, centred, bound):
    """For one condition and uncorrelated subjects."""
    hierarchy, n_subjects = layout.hierarchy, layout.hierarchy.shape[0]
    eta, population, sds, subjects = {}, [], [], []
    for placed in layout.parameters:
        name = placed.coded.parameter.name
        mean = _sample(name, hierarchy.coefficient_priors[placed.coefficients.start])
        population.append(mean)
        if placed.coded.role.kind == "shared":
            eta[name] = jnp.full(n_subjects, mean)
            continue
        sd = _sample(f"sd_{name}", hierarchy.sd_priors[placed.varying.start])
        limit = bound[:, placed.values.start]
        if np.isfinite(limit).all():
            # The data bound this parameter, and a declared bound samples far better than a wall.
            support = dist.ImproperUniform(dist.constraints.less_than(limit), (), (n_subjects,))
            eta[name] = numpyro.sample(f"subject_{name}", support)
            numpyro.factor(f"spread_{name}", dist.Normal(mean, sd).log_prob(eta[name]).sum())
        elif centred:
            eta[name] = numpyro.sample(
                f"subject_{name}", dist.Normal(mean, sd).expand([n_subjects])
            )
        else:
            eta[name] = mean + sd * numpyro.sample(f"z_{name}", dist.Normal().expand([n_subjects]))
        sds.append(sd)
        subjects.append(eta[name])
    numpyro.deterministic("terms", jnp.concatenate([jnp.array(population + sds), *subjects]))
    numpyro.factor("likelihood", log_lik(eta))


def compile_numpyro(layout, log_lik, bound, centred, chains, warmup, draws):
    """A function from a seed to draws, as (term, chain, draw), and the CPU seconds of sampling."""

    def chain(key):
        start_key, chain_key = jax.random.split(key)
        # Starts near the priors' medians spare the warm-up a search of the tails.
        start, potential, constrain, _ = initialize_model(
            start_key, lambda: _model(layout, log_lik, centred, bound), init_strategy=_near_medians
        )
        initialize, step = hmc(potential, algo="NUTS")
        state = initialize(start, num_warmup=warmup, rng_key=chain_key, trajectory_length=None)

        def advance(state, _):
            state = step(state)
            return state, constrain(state.z)["terms"]

        return jax.lax.scan(advance, state, length=warmup + draws)[1]

    compiled = jax.jit(chain).lower(jax.random.key(0)).compile()

    def run(seed):
        keys = list(jax.random.split(jax.random.key(seed), chains))
        begun = time.process_time()
        terms = [jax.device_get(compiled(key)) for key in keys]
        seconds = time.process_time() - begun
        return np.array(terms)[:, warmup:].transpose(2, 0, 1), seconds

    return run


def _near_medians(site=None):
    if site is None:
        return _near_medians
    if site["type"] == "sample" and isinstance(site["fn"], dist.ImproperUniform):
        return site["fn"].support.base_constraint.upper_bound - 0.2
    return numpyro.infer.init_to_median(site)
