"""The fast path against all rows, CmdStan and a long plain fit, on data that strain it.

    python -m benchmarks.hard_data

Each figure is the largest z against the plain fit over all terms' 2.5%, 50% and 97.5% points.
"""

import sys

from tests.fit.hard_cases import CASES, TWO_PRECISIONS, Z_LIMIT, disagreement, fit_with, hard_layout

WAYS = {"fast": {}, "all rows": {"all_rows": True}, "cmdstan": {"engine": "cmdstan"}}


def main():
    print(f"| data | {' | '.join(WAYS)} | refits of the fast path |\n|---|--:|--:|--:|---|")
    worst = 0
    for name, case in CASES.items():
        layout = hard_layout(*case)
        plain = fit_with(layout, 0, method="plain", draws=3000, warmup=500, acceptance=0.95)
        fits = [fit_with(layout, i, draws=1500, **way) for i, way in enumerate(WAYS.values(), 1)]
        z = [disagreement(x.posterior.sample.terms, plain.posterior.sample.terms) for x in fits]
        worst = max(worst, *z)
        figures = " | ".join(f"{value:.1f}" for value in z)
        print(f"| {name} | {figures} | {fits[0].facts['refits'] or 'none'} |", flush=True)
    outcomes = []
    for seed in range(1, 21):
        layout = hard_layout(*TWO_PRECISIONS, seed)
        fast, full = fit_with(layout, seed), fit_with(layout, 0, all_rows=True)
        z = disagreement(fast.posterior.sample.terms, full.posterior.sample.terms)
        outcomes.append("refitted" if "all rows" in fast.facts["refits"] else f"kept (z {z:.1f})")
    print(f"\nA subject with two precisions, handed to the subset: {', '.join(outcomes)}.")
    sys.exit(int(worst > Z_LIMIT))


if __name__ == "__main__":
    main()
