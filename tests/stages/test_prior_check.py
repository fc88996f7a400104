import numpy as np
import pytest
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import prior_check
from bmmtools_cli.report.figures.registry import plots_of
from bmmtools_cli.report.frames import Options
from tests.stages.plan_text import cells_of, run_here


def test_floor_and_ceiling_match_a_direct_simulation(tmp_path):
    results = run_here(
        """
model: {name: sdt_yn, version: bias}
priors:
  d: normal(1, 1)
  bias: normal(0, 1.5)
  sd.d: normal(0, 1)
  sd.bias: normal(0, 1)
prior_check: {draws: 1000}
""",
        tmp_path,
    )
    rng, n = np.random.default_rng(0), 200_000
    d, bias = (
        rng.normal(mean, sd, n) + np.abs(rng.normal(size=n)) * rng.normal(size=n)
        for mean, sd in [(1, 1), (0, 1.5)]
    )
    yes = special.ndtr(np.r_[d / 2 - bias, -d / 2 - bias])
    table = prior_check.table(results, Options())
    for term, expected in ("floor_rate", (1 - yes) ** 50), ("ceiling_rate", yes**50):
        value, error = table.filter(term=term).select("value", "value_mcse").row(0)
        assert abs(value - expected.mean()) < 3 * error < 0.025
    assert prior_check.verdicts(results)["plan"].status == "failed"


def test_wild_priors_are_flagged_and_sound_ones_pass(tmp_path):
    results = run_here(
        """
model: mixture2p
prior_check:
  draws: 100
  n_subjects: 5
  sets:
    default: {}
    narrow: calibration
    link: {kappa: "normal(200, 1)"}
    natural: {kappa: "gamma(2, 0.01)"}
    flat: {thetat: "normal(0, 100)"}
""",
        tmp_path,
    )
    verdicts = prior_check.verdicts(results)
    assert [x.status for x in verdicts.values()] == ["passed"] * 2 + ["failed"] * 3
    assert verdicts["link"].value == 1 and "kappa" in verdicts["link"].reason
    # The median subject's kappa is near the population's, of which 74% lie above 100.
    assert verdicts["natural"].value == pytest.approx(2 / np.e, abs=0.15)
    assert "thetat is flat" in verdicts["flat"].reason
    assert all(plot.render("svg") for plot in plots_of(results))


def test_own_statistics_per_condition_with_own_ranges(tmp_path):
    (tmp_path / "mine.py").write_text("def statistics(rows):\n return {'n': len(rows['rt'])}")
    plan = """
model: ddm
conditions: {speed: [fast, slow]}
prior_check: {draws: 20, n_subjects: 3, n_trials: 7, statistics: mine.py, plausible: {n: [1, 6]}}
"""
    table = prior_check.table(run_here(plan, tmp_path), Options())
    row = table.filter(term="n[slow]", level="population").row(0, named=True)
    assert (row["q05"], row["q95"], row["implausible"], row["verdict"]) == (7, 7, 1, "failed")
    [before] = cells_of(plan, tmp_path)
    (tmp_path / "mine.py").write_text("def statistics(rows):\n return {'n': 1}")
    assert cells_of(plan, tmp_path)[0].key != before.key
    (tmp_path / "mine.py").write_text("def statistics(rows):\n return rows['time']")
    with pytest.raises(InputError, match=r"mine\.py, line 2: KeyError"):
        cells_of(plan, tmp_path)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{sets: {a: {kapa: exponential(1)}}}", "sets.a.kapa.*Did you mean 'kappa'"),
        ("{sets: {a: {kappa: flat}}}", "sets.a.kappa.*not a distribution"),
        ("{plausible: {kapa: [1, 2]}}", "Did you mean 'kappa'"),
        ("{plausible: {kappa: [2, 1]}}", "lower end first"),
        ("{statistics: absent.py}", "cannot read"),
    ],
)
def test_mistakes(tmp_path, section, message):
    with pytest.raises(InputError, match=rf"line \d+: prior_check.*{message}"):
        cells_of(f"model: mixture2p\nprior_check: {section}", tmp_path)
