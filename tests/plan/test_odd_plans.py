"""Plans that benchmarks/fuzz.py turned into a traceback or a hang."""

import pytest

from bmmtools_cli.errors import InputError
from bmmtools_cli.plan.document import parse_document
from bmmtools_cli.resources import PLANS_DIR
from bmmtools_cli.stages.schedule import schedule_plan

GRID = "grid: {n_subjects: 4, n_trials: 12}"


def schedule(text):
    document = parse_document(text if "grid:" in text else f"{text}\n{GRID}")
    with document.locating():
        return schedule_plan(document, PLANS_DIR)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: sdm\ntruth: {c: {value: 4, sd: 1e11}}", "truth.c.sd: .* the limit"),
        ("model: ezdm\ntruth: {bound: {link_value: 800}}", "truth.bound.link_value: .* the limit"),
        ("model: sdt_rating\ntruth: {spacing: 800}", "cannot be simulated .* spacing is"),
        (
            "model: {stan: groups.stan, simulator: groups.py}\n"
            "sbc: {grid: {n: 9e11, n_groups: 9e11, n_types: 1000}}",
            "does not fit in memory",
        ),
        (
            "model: imm\ntruth: {s: steep}\ngrid: {n_subjects: 4, n_trials: 12, s: [1, 5]}",
            "truth.s: expected a mapping",
        ),
    ],
)
def test_an_odd_plan_gets_a_message(text, message):
    with pytest.raises(InputError, match=message):
        schedule(text)


def test_a_truth_in_quotes_is_the_same_number():
    plain, quoted = (
        schedule(f"model: mixture2p\ntruth: {{kappa: {{value: {x}}}}}") for x in ("5", "'5'")
    )
    assert plain.cells[0].key == quoted.cells[0].key
