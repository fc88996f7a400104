"""Exact draws of when and where a Brownian motion with drift and unit noise first arrives."""

import numpy as np
from scipy import special


def wald_times(rng: np.random.Generator, drift: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """The time to cover `distance`; inf where a negative drift never gets there.

    The method of Michael, Schucany and Haas (1976), rearranged so that it holds at drift 0.
    """
    speed = np.abs(drift)
    half = 0.5 * rng.standard_normal(len(drift)) ** 2
    reach = speed * distance
    time = distance**2 / (reach + half + np.sqrt(half * (half + 2 * reach)))
    late = rng.random(len(drift)) * (distance + speed * time) > distance
    time[late] = (distance[late] / speed[late]) ** 2 / time[late]
    arrives = rng.random(len(drift)) < np.exp(2 * np.minimum(drift, 0) * distance)
    return np.where(arrives, time, np.inf)


def _exit_times(rng: np.random.Generator, speed: np.ndarray) -> np.ndarray:
    """The time to leave (-1, 1) from 0, by rejection from the time to reach 1."""
    times, waiting = np.empty(len(speed)), np.arange(len(speed))
    while len(waiting):
        time = wald_times(rng, speed[waiting], np.ones(len(waiting)))
        # The share of paths that have not touched -1 by then, at least a half on average. Its
        # series for short and for long times mirror each other, and are exact to 1e-15 here.
        x = 0.5 * np.pi * time
        q = np.exp(-2 * np.pi * np.maximum(x, 1 / x))
        long = np.maximum(x, 1)
        untouched = (1 - 3 * q + 5 * q**3) * long**1.5 * np.exp(0.25 * np.pi * (1 / long - long))
        times[waiting] = time
        waiting = waiting[rng.random(len(waiting)) >= untouched]
    return times


def diffusion_trials(
    rng: np.random.Generator, drift: np.ndarray, bound: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Decision times, and whether each ended at the upper boundary. `start` is a share of `bound`.

    Time steps would overshoot. Instead the walk leaves the widest interval centred on its position,
    again and again; when it leaves is independent of where (Tuerlinckx et al., 2001).
    """
    position, time = np.array(start, float), np.zeros(len(drift))
    while len(walking := np.flatnonzero((position > 0) & (position < 1))):
        share = np.minimum(position[walking], 1 - position[walking])
        radius = share * bound[walking]
        reach = drift[walking] * radius
        time[walking] += radius**2 * _exit_times(rng, np.abs(reach))
        upwards = rng.random(len(walking)) < special.expit(2 * reach)
        position[walking] += np.where(upwards, share, -share)
    return time, position >= 1
