import pytest
from pydantic import TypeAdapter, ValidationError

from bmmtools_cli.errors import PlanError
from bmmtools_cli.plan.targets import Precision, Target, check_targets, resolve_precision

AVAILABLE = {("kappa", "population"), ("kappa", "sd"), ("kappa", "subject"), ("gap", "effect")}
PRECISION = TypeAdapter(Precision)


def check(targets, precision):
    check_targets([Target(**t) for t in targets], PRECISION.validate_python(precision), AVAILABLE)


def test_widths_find_their_levels_also_after_being_stored():
    precision = PRECISION.validate_python(
        {"gap": 0.5, "kappa": [1, {"width": 3, "level": "subject"}]}
    )
    stored = PRECISION.validate_json(PRECISION.dump_json(precision))
    found = {pair: each.width for pair, each in resolve_precision(stored, AVAILABLE).items()}
    assert found == {("gap", "effect"): 0.5, ("kappa", "population"): 1, ("kappa", "subject"): 3}
    check_targets([Target(r_low=0.8, power=0.8, precision_met=0.9)], stored, AVAILABLE)


@pytest.mark.parametrize(
    ("targets", "precision", "message"),
    [
        ([{"term": "kapa", "r_low": 0.8}], {}, "Did you mean 'kappa'"),
        ([], {"gapp": 1}, "Did you mean 'gap'"),
        ([], {"kappa": [1, 2]}, "Two widths"),
        ([{"term": "gap", "level": "sd", "r_low": 0.8}], {}, "has no sd level"),
        ([{"term": "gap", "reliability_true": 0.8}], {}, "exists at the subject level"),
        ([{"term": "gap", "precision_met": 0.8}], {"kappa": 1}, "needs a width"),
        ([{"r_low": 0.8}] * 2, {}, "repeated"),
    ],
)
def test_unanswerable_targets_are_refused(targets, precision, message):
    with pytest.raises(PlanError, match=message):
        check(targets, precision)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"r": 0.8}, "Use r_low"),
        ({"term": "gap"}, "needs a threshold"),
        ({"power": 80}, "less than 1"),
        ({"r_low": 0.8, "direction": "negative"}, "belongs to a power target"),
    ],
)
def test_malformed_targets(target, message):
    with pytest.raises(ValidationError, match=message):
        Target(**target)
