"""Rows of count data, as a file's reader hands them over."""

import numpy as np

from bmmtools_cli.fit.probe import log_densities


def rows_of(**columns):
    return {
        name: np.array(x, object if isinstance(x[0], str) else float) for name, x in columns.items()
    }


def densities(model, rows, **eta):
    """Each row's log density for one unit; parameters left out have their typical value."""
    rows = model.read(rows)
    values = [[eta.get(p.name, p.typical) for p in model.parameters()]]
    unit = np.zeros(len(rows["n_trials"]), int)
    return log_densities(model, np.array(values, float), rows, unit)


def estimates_from_many_trials(model, **eta):
    rows = model.trials(200_000, {})
    unit = np.zeros(len(rows["n_trials"]), int)
    values = {p.name: np.full(len(unit), eta.get(p.name, p.typical)) for p in model.parameters()}
    return model.closed_form(rows | model.simulate(np.random.default_rng(0), values, rows, unit))
