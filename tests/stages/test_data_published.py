"""Published fits: those of the R package beezdiscounting, and Zhang and Luck's (2008) data."""

import numpy as np
import pytest
from pytest import approx

from bmmtools_cli.api import summarize
from bmmtools_cli.errors import InputError
from bmmtools_cli.models.library.dd_choice import DdChoice
from tests.stages.data_runs import fit, prepare, row

# The simulated choices of beezdiscounting's example: a word per subject, a digit per item.
CHOICES = {
    "ctrl": "1011101010 1011110110 0011101010 1011010110 1111011110 1111000010 1011010010 "
    "1011010110 1011011010 1010010010 1011011110 1010011010",
    "treat": "0110010010 0001011010 0011100010 1011011110 0010001010 0010011010 0011000010 "
    "0011011010 1111001010 0010011010 0011000010 1010000011",
}


def choices():
    words = [(group, word) for group, text in CHOICES.items() for word in text.split()]
    return {
        "id": np.repeat(range(24), 10),
        "group": np.repeat([group for group, _ in words], 10),
        "choice": [int(digit) for _, word in words for digit in word],
        **{name: np.tile(items, 24) for name, items in DdChoice.default_design.items()},
    }


def test_indifference_points(shared_data, tmp_path):
    model = {"name": "dd_indifference", "boundary": "squeeze"}
    run = fit(tmp_path, shared_data / "dd_ip.csv", model=model, section={"loo": False})
    found = summarize(run)
    k = row(found, term="k", level="population")
    assert k["estimate"] == approx(0.325, abs=0.01)
    assert k["post_sd"] == approx(0.03308, abs=0.005)
    assert (k["ci_low"], k["ci_high"]) == approx((0.267, 0.395), abs=0.015)
    assert row(found, level="sd")["log10"] == approx(0.4286, abs=0.015)
    assert row(found, term="phi")["estimate"] == approx(28.5854, abs=0.6)
    people = [row(found, id=name) for name in ("P1", "P10", "P100", "P11", "P12", "P13")]
    offsets, rates = ([person[name] for person in people] for name in ("offset", "estimate"))
    assert offsets == approx([-0.157, 0.929, 0.425, 0.237, -0.570, 0.614], abs=0.05)
    assert rates == approx([0.276, 0.822, 0.498, 0.411, 0.184, 0.595], rel=0.05)
    assert summarize(run, "convergence")["passed"].all()
    assert summarize(run, "priors")["prior"][0] == "normal(-4.09434, 2.5)"
    with pytest.raises(InputError, match="Remove `loo: false`"):
        summarize(run, "loo")


def test_boundary_values_are_refused_with_their_count(shared_data, tmp_path):
    with pytest.raises(InputError, match=r"129 of 600 .* squeeze .* zoib .* gaussian"):
        prepare(tmp_path, shared_data / "dd_ip.csv", model="dd_indifference")


# Below, a median may be off by a sixth of a posterior SD and an interval's end by a third: about
# three Monte Carlo errors of the difference between two runs.
def test_choices(tmp_path):
    run = fit(tmp_path, choices(), model="dd_choice")
    found = summarize(run)
    k, gamma = (row(found, term=term, level="population") for term in ("k", "gamma"))
    assert (k["estimate"], k["post_sd"]) == approx((0.0202, 0.0042), abs=0.0007)
    assert (gamma["estimate"], gamma["post_sd"]) == approx((3.61, 0.579), abs=0.1)
    assert row(found, level="sd")["log10"] == approx(0.240, abs=0.02)
    fitted = summarize(run, "fitted")["estimate"][:6].to_list()
    assert fitted == approx([0.619, 0.239, 0.987, 0.774, 0.0906, 0.562], abs=0.02)


def test_choices_by_group(tmp_path):
    section = {"columns": {"group": "group"}}
    # A tail probability of 0.001 needs more draws than the default.
    plan = {"model": "dd_choice", "fit": {"coding": "contrast"}, "sampler": {"draws": 3000}}
    run = fit(tmp_path, choices(), section=section, **plan)
    means = summarize(run, "means", term="k")
    assert means["estimate_link"].to_list() == approx([-4.43, -3.37], abs=0.04)
    assert means["post_sd_link"].to_list() == approx([0.248, 0.235], abs=0.02)
    ends = means.select("ci_low", "ci_high").to_numpy().ravel()
    assert ends == approx([0.00742, 0.0194, 0.0212, 0.0531], rel=0.08)
    (gap,) = summarize(run, "contrasts").to_dicts()
    assert gap["contrast"] == "ctrl - treat"
    assert (gap["log10"], gap["log10_sd"]) == approx((-0.451, 0.142), abs=0.024)
    assert (gap["log10_low"], gap["log10_high"]) == approx((-0.726, -0.168), abs=0.047)
    assert gap["ratio"] == approx(0.354, rel=0.055)
    assert gap["post_prob"] == approx(0.999, abs=0.003)


def test_memory_by_set_size(shared_data, tmp_path):
    columns = {"id": "subID", "resp_error": "response_error", "set_size": "setsize"}
    section = {"columns": columns, "where": {"setsize": [3, 6]}}
    run = fit(tmp_path, shared_data / "zhang_luck_2008.csv", model="mixture2p", section=section)
    remembered = summarize(run, "means", term="thetat")["estimate"].to_list()
    assert remembered == approx([0.83, 0.38], abs=0.03)
    gaps = summarize(run, "contrasts", reference="3")
    assert row(gaps, term="thetat")["ratio_high"] < 0.3
    assert row(gaps, term="kappa")["post_prob"] < 0.9
    fitted = summarize(run, "fitted")
    inside = fitted["observed"].is_between(fitted["ci_low"], fitted["ci_high"])
    assert fitted.height == 8 * 2 * 3 and inside.mean() > 0.9
    assert summarize(run, "loo").select("n_rows", "n_unreliable").row(0) == (2000, 0)
