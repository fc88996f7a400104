import numpy as np
import pytest

from bmmtools_cli import api
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.errors import InputError
from bmmtools_cli.models.registry import model_class
from bmmtools_cli.report.calibration import judge
from bmmtools_cli.report.figures.registry import plots_of
from bmmtools_cli.report.results import Results
from bmmtools_cli.stages import sbc
from tests.stages.in_process import calibrated, cells_of, run_here

SMALL = {"simulations": 10, "n_subjects": 4, "n_trials": 40}
MIXTURE = model_class("mixture2p")


def test_a_library_model_passes_on_the_fast_path_and_is_reported(tmp_path):
    folder = run_here(tmp_path, model="mixture2p", fit={"correlated": "all"}, sbc=SMALL)
    judged = judge(Results(folder, "sbc"))
    assert judged.verdict.status == "passed"
    assert set(judged.tests["level"]) == {"population", "sd", "cor", "subject", "joint"}
    assert api.summarize(folder.path, "fits")["rows_used"].min() < 0.6
    assert api.summarize(folder.path)["n_simulations"].to_list() == [10] * 12
    assert api.summarize(folder.path, "ranks", term="log_lik")["max_rank"].to_list() == [99] * 10
    assert api.summarize(folder.path, "coverage").height == 4 * 12
    assert api.summarize(folder.path, "inner-quantiles", level="pooled").height == 2
    for plot in plots_of(Results(folder, "sbc")):
        assert b"SD of kappa" in plot.render("svg")


def test_a_likelihood_that_ignores_half_its_rows_fails(tmp_path, monkeypatch):
    sound, name = MIXTURE().stan_functions(), f"{MIXTURE.likelihood}_log_lik"
    head, _, body = sound[-1].partition(f"vector {name}(")
    halved = "vector[size(unit)] odd; for (i in 1 : size(unit)) odd[i] = i % 2; return odd .* ("
    before, _, after = body.rpartition("return ")
    broken = f"{head}vector {name}({before}{halved}{after.replace(';', ');')}"
    monkeypatch.setattr(MIXTURE, "stan_functions", lambda _: [*sound[:-1], broken])
    verdict = calibrated(tmp_path, model="mixture2p", sbc=SMALL | {"simulations": 2}).verdict
    assert (verdict.status, verdict.criterion) == ("failed", "inert_rows")
    assert verdict.value == pytest.approx(0.5, abs=0.02)


def test_a_simulator_that_disagrees_with_the_likelihood_fails(tmp_path, monkeypatch):
    sound = MIXTURE.simulate

    def too_precise(self, rng, eta, rows, unit):
        return sound(self, rng, eta | {"kappa": eta["kappa"] + 1}, rows, unit)

    monkeypatch.setattr(MIXTURE, "simulate", too_precise)
    verdict = calibrated(tmp_path, model="mixture2p", sbc=SMALL).verdict
    assert verdict.status == "failed"
    assert "the posterior is too high" in verdict.reason


def test_a_python_log_lik_is_preferred(tmp_path, monkeypatch):
    monkeypatch.setattr(
        MIXTURE, "log_lik", lambda self, eta, rows, unit: eta["kappa"] * (unit == 0)
    )
    rows = cells_of(tmp_path, model="mixture2p", sbc=SMALL)[0].work.run()
    own, joint = rows.filter(term="kappa", id="1"), rows.filter(level="joint")
    assert joint["rank"][0] == own["rank"][0]
    assert joint["true_value"][0] == pytest.approx(40 * own["true_value"][0])


def test_the_plans_priors_replace_the_calibration_priors(tmp_path):
    [cell, *_] = cells_of(
        tmp_path, model="mixture2p", priors={"kappa": "normal(1, 0.2)"}, sbc=SMALL
    )
    hierarchy = cell.work.layouts[""].hierarchy
    assert str(hierarchy.coefficient_priors[0]) == "normal(1, 0.2)"
    assert str(hierarchy.sd_priors[0]) == "half_normal(0.3)"


def test_only_what_changes_ranks_changes_keys(tmp_path):
    def first(sampler=None, **settings):
        return cells_of(tmp_path, model="mixture2p", sampler=sampler, sbc=SMALL | settings)[0]

    assert first().key == first(simulations=20, alpha=0.01, max_failed_fits=0.5).key
    for other in first(rank_draws=49), first({"all_rows": True}):
        assert other.key != first().key
        assert other.work.seed == first().work.seed


def test_rejected_data_are_drawn_again_and_counted(tmp_path):
    work = cells_of(tmp_path, model="sdt_yn", sbc=SMALL)[0].work
    name = next(iter(sbc._statistics(work.simulate(Terms(work.layouts[""]), "", None)[1])))
    cells = cells_of(tmp_path, model="sdt_yn", sbc=SMALL | {"reject": {name: {"above": 0.7}}})
    drawn = [x.work.simulate(Terms(x.work.layouts[""]), "", None) for x in cells]
    assert all(sbc._statistics(layout)[name].mean() <= 0.7 for _, layout, _ in drawn)
    assert sum(count for *_, count in drawn) > 0


def test_components_are_calibrated_as_they_are_fitted(tmp_path):
    components = {"a": {"model": "sdt_yn"}, "b": {"model": "mixture2p"}}
    for joint, names in (False, ["a/log_lik", "b/log_lik"]), (True, ["log_lik"]):
        cells = cells_of(tmp_path, components=components, fit={"joint": joint}, sbc=SMALL)
        rows = cells[0].work.record_failure("lost")
        assert rows.filter(level="joint")["term"].to_list() == names


def test_posterior_calibration_draws_near_the_data_and_fits_both(tmp_path):
    errors = np.random.default_rng(1).vonmises(0, 40, (4, 30))
    lines = [f"{i},{error}" for i, own in enumerate(errors) for error in own]
    (tmp_path / "recall.csv").write_text("\n".join(["id,resp_error", *lines]))
    plan = {"model": "mixture2p", "data": {"file": "recall.csv"}, "sbc": {"posterior": True}}
    rows = next(x for x in cells_of(tmp_path, **plan) if x.stage == "sbc").work.run()
    assert rows["n_rows"][0] == 240
    assert rows["rows_used"][0] == 1
    assert rows.filter(term="kappa", level="subject")["true_value"].min() > np.log(15)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"sbc": {"posterior": True}}, "Add a `data` section"),
        ({"sbc": {"reject": {"speed": {"above": 1}}}}, "no statistic 'speed'"),
        ({"sbc": {"grid": {"kappa": [2, 4]}}}, "takes its truths from the priors"),
        ({"sbc": {"levels": "cor"}}, "no term at any of these levels"),
        ({"sbc": {}, "model": {"name": "ezdm", "data": "trials"}}, "cannot be calibrated"),
    ],
)
def test_mistakes_are_refused_before_any_fit(tmp_path, plan, message):
    with pytest.raises(InputError, match=message):
        cells_of(tmp_path, **{"model": "mixture2p"} | plan)
