"""Models whose data are counts of responses: their designs, checks and Stan arguments."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from bmmtools_cli.errors import InputError, suggest
from bmmtools_cli.models.base import Column, Model, RowError, Rows, StanValue, refuse_rows

MAX_COUNT = 10**9
TOTAL = Column("n_trials", "trials in the row: the sum of its counts", "input", optional=True)

# Names that mean something else as a column, or as a key of a plan's grid.
_RESERVED = {"id", "subject", "trial", "trials", "n_trials", "n_subjects", "replication"}


class CountModel(Model):
    """A row stands for `n_trials` trials that have the same inputs."""

    def trial_kinds(self) -> Rows:
        """The inputs of the kinds of trial that each get a design's `n_trials`."""
        return {}

    def trials(self, n_trials: int, given: Rows) -> Rows:
        listed = self._tally(n_trials, given)
        kinds = {name: x for name, x in self.trial_kinds().items() if name not in given}
        n_kinds = max(map(len, kinds.values()), default=1)
        rows = {name: np.repeat(x, n_kinds, axis=0) for name, x in listed.items()}
        return {name: np.tile(x, len(listed["n_trials"])) for name, x in kinds.items()} | rows

    def _tally(self, n_trials: int, given: Rows) -> Rows:
        """The plan's trials, repeated in turn up to `n_trials`, with equal ones counted."""
        if not given:
            return {"n_trials": np.array([n_trials])}
        length = max(map(len, given.values()))
        listed = {name: x[np.arange(length) % len(x)] for name, x in given.items()}
        if "n_trials" in listed:
            if n_trials != length:
                raise InputError(
                    "The plan's trials have their own n_trials. Remove n_trials from the grid, "
                    "or from trials."
                )
            return listed | {"n_trials": whole_numbers(listed["n_trials"], "n_trials")}
        repeats = n_trials // length + (np.arange(length) < n_trials % length)
        codes = [np.unique(x.astype(str), return_inverse=True)[1] for x in listed.values()]
        _, first, kind = np.unique(
            np.column_stack(codes), axis=0, return_index=True, return_inverse=True
        )
        totals = np.bincount(kind.ravel(), repeats).astype(int)
        rows = {name: x[first] for name, x in listed.items()} | {"n_trials": totals}
        return {name: x[totals > 0] for name, x in rows.items()}

    def counts_of(self, rows: Rows, column: str) -> np.ndarray:
        """Rows that another model simulated have not been through `read`."""
        if column not in rows:
            raise InputError(f"{self.name} needs the column {column}, which these data lack.")
        return rows[column]

    def __hash__(self) -> int:
        # Options that are mappings have no hash of their own.
        return hash(self.name)


def refuse_reserved(names: Iterable[str], kind: str, more: Iterable[str]) -> None:
    taken = _RESERVED | {name.lower() for name in more}
    for name in names:
        if name.lower() in taken:
            raise ValueError(f"'{name}' has another meaning here. Give the {kind} another name.")


def whole_numbers(values: np.ndarray, name: str, low: int = 0, high: int = MAX_COUNT) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a whole number, not '{values.flat[0]}'.")
    limits = f"of {low} or more" if high == MAX_COUNT else f"from {low} to {high}"
    refuse_rows(
        ~((values >= low) & (values <= high) & (values == np.round(values))),
        f"{name} must be a whole number {limits}.",
    )
    return values.astype(int)


def read_counts(values: np.ndarray, name: str) -> np.ndarray:
    refuse_rows(np.isnan(values), f"{name} has no value. Write 0 if there was no such response.")
    refuse_rows(
        values != np.round(values),
        f"{name} is not a whole number. Give counts of trials, not proportions or means.",
    )
    return whole_numbers(values, name)


def read_total(rows: Rows, counts: np.ndarray) -> np.ndarray:
    total = counts.sum(axis=1)
    if "n_trials" in rows:
        refuse_rows(
            rows["n_trials"] != total,
            "the counts do not add up to n_trials. Check that they are counts, not percentages, "
            "and that no category is missing.",
        )
    return total


def read_successes(rows: Rows, meaning: str) -> Rows:
    """`response` out of `n_trials`, from a file of counts or of single trials."""
    response = read_counts(rows["response"], "response")
    if "n_trials" in rows:
        n_trials = read_counts(rows["n_trials"], "n_trials")
        refuse_rows(response > n_trials, f"response, the count of {meaning}, exceeds n_trials.")
    else:
        n_trials = np.ones(len(response), int)
        refuse_rows(
            response > 1,
            f"without a column n_trials each row is one trial, so response must be 1 for {meaning} "
            "and 0 otherwise. For counts, name the column under data: {columns: {n_trials: ...}}.",
        )
    return {"response": response, "n_trials": n_trials}


def positions(labels: np.ndarray, known: list[str], name: str) -> np.ndarray:
    """Where each of a text column's values stands in `known`."""
    # A plan's label 1 may arrive as the number 1.0.
    texts = [x if isinstance(x, str) else f"{x:g}" for x in labels.tolist()]
    index = {label.lower(): i for i, label in enumerate(known)}
    index |= {label: i for i, label in enumerate(known)}
    found = np.array([index.get(text, index.get(text.lower(), -1)) for text in texts], int)
    for row in np.flatnonzero(found < 0)[:1]:
        raise RowError(
            int(row), f"the model has no {name} '{texts[row]}'. {suggest(texts[row], known)}"
        )
    return found


def single_trials(rows: Rows, category: np.ndarray, n_categories: int) -> np.ndarray:
    """The counts of rows that each name one response."""
    if "n_trials" in rows:
        refuse_rows(
            rows["n_trials"] != 1,
            "a row that names a response is one trial, but n_trials is not 1. Give a column of "
            "counts for each category instead.",
        )
    return (category[:, None] == np.arange(n_categories)).astype(int)


def category_columns(categories: list[str]) -> tuple[Column, ...]:
    """For `read_categories`."""
    single = "in place of counts: the category of one trial"
    return (
        *(
            Column(name, "count of responses", "response", missing_allowed=True, optional=True)
            for name in categories
        ),
        Column("response", single, "response", text=True, optional=True),
    )


def read_categories(rows: Rows, categories: list[str], possible: np.ndarray, why_not: str) -> Rows:
    """The rows with a count per category and their total, from counts or from single trials.

    Where a category is not `possible`, its count may be missing.
    """
    if missing := [category for category in categories if category not in rows]:
        if "response" not in rows:
            raise InputError(
                f"The data have no counts of {', '.join(missing)}. Name the columns, as in "
                f"data: {{columns: {{{missing[0]}: ...}}}}, or give each trial's response."
            )
        chosen = positions(rows["response"], categories, "category")
        counts = single_trials(rows, chosen, len(categories))
    else:
        values = np.column_stack([rows[category] for category in categories])
        values = np.where(~possible & np.isnan(values), 0, values)
        counts = np.column_stack(list(map(read_counts, values.T, categories, strict=True)))
    for category, stray in zip(categories, (~possible & (counts > 0)).T, strict=True):
        refuse_rows(stray, f"{category} has responses, but {why_not}.")
    design = {name: x for name, x in rows.items() if name != "response"}
    by_category = dict(zip(categories, counts.T, strict=True))
    return design | by_category | {"n_trials": read_total(rows, counts)}


def edge_corrected(counts: np.ndarray) -> np.ndarray:
    """Half a trial more in every category if one is empty, as closed forms need."""
    return counts + 0.5 * (counts == 0).any(axis=-1, keepdims=True)


def share(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def log_coefficients(counts: np.ndarray) -> np.ndarray:
    return special.gammaln(counts.sum(axis=1) + 1) - special.gammaln(counts + 1).sum(axis=1)


def count_arguments(
    counts: np.ndarray, slot: np.ndarray, constant: np.ndarray
) -> dict[str, StanValue]:
    """For `counts_log_density`. `slot` is each count's place among the log probabilities.

    Counts of 0 are left out, so a row of a single trial costs one term.
    """
    width = max(1, int((counts > 0).sum(axis=1).max()))
    order = np.argsort(counts == 0, axis=1, kind="stable")[:, :width]
    kept = np.take_along_axis(counts, order, axis=1)
    slots = np.where(kept > 0, np.take_along_axis(slot, order, axis=1), 0)
    return {"slot": slots.ravel(order="F") + 1, "counts": kept.astype(float), "constant": constant}
