"""How often `search` is right, and what it saves: python -m benchmarks.search_study [SEARCHES]

The rival is a grid, uniform in log size and read by the rule of `smallest-design`. Of many such
grids it is the cheapest whose median bracket is as narrow as the search's.
"""

import itertools
import sys

import numpy as np

from benchmarks.fake_fitter import TRUTHS, FakeFitter, Truth
from bmmtools_cli.score.smallest import weigh
from bmmtools_cli.search.line import Finding, LineSearch, ladder


def search_once(truth: Truth, seed: int) -> tuple[Finding, int]:
    fitter, sizes = FakeFitter(truth, seed), ladder(truth.low, truth.high)
    (finding,) = LineSearch(fitter, [truth.question], sizes, start=50).solve(alpha=0.05)
    return finding, fitter.n_fits


def grid_bracket(truth: Truth, n_designs: int, k: int, seed: int) -> float:
    """The ratio of the least design that passes to the largest that fails."""
    fitter, question = FakeFitter(truth, seed), truth.question
    above, smallest = 0, np.inf
    # A random shift keeps a grid from being judged by where its designs happen to fall.
    shift = (truth.high / truth.low) ** (np.random.default_rng(seed).random() / (n_designs - 1))
    for size in (np.geomspace(truth.low, truth.high, n_designs) * shift).round().astype(int):
        (reading,) = fitter(size, range(1, k + 1))
        row = {"size": size, "level": "effect", "n": k, "n_replications": k}
        row |= {question.column: reading.point, f"{question.column}_mcse": reading.error}
        evidence = weigh(row, question, "size")
        smallest = min(smallest, size) if evidence.low >= question.threshold else np.inf
        above = size if evidence.high < question.threshold else above
    return smallest / above if above else np.inf


def cheapest_grid(truth: Truth, bracket: float) -> int | None:
    grids = itertools.product((8, 12, 16, 24, 32, 48, 64), (8, 16, 32, 64, 128, 256, 512, 1024))
    for n_designs, k in sorted(grids, key=np.prod):
        if np.median([grid_bracket(truth, n_designs, k, seed) for seed in range(21)]) <= bracket:
            return n_designs * k
    return None


def main(n_searches: int) -> None:
    print(
        "| true curve | smallest | meets the target | median / smallest | in the bracket ", end=""
    )
    print("| median bracket | mean fits | grid's fits |\n|:--" + "|--:" * 7 + "|")
    for name, truth in TRUTHS.items():
        findings, fits = zip(*(search_once(truth, seed) for seed in range(n_searches)), strict=True)
        found = [each for each in findings if each.smallest]
        right = sum(truth.value(each.smallest) >= truth.question.threshold for each in found)
        inside = sum((each.low or 0) <= truth.smallest <= each.high for each in found)
        median = np.median([each.smallest or np.inf for each in findings]) / truth.smallest
        bracket = np.median([each.high / (each.low or truth.low) for each in found])
        print(
            f"| {name} | {truth.smallest} | {right} | {median:.2f} | {inside} | {bracket:.2f} "
            f"| {np.mean(fits):.0f} | {cheapest_grid(truth, bracket)} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
