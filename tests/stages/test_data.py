import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import special, stats
from typer.testing import CliRunner

from bmmtools_cli.api import summarize
from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.cli.main import app
from bmmtools_cli.errors import InputError
from bmmtools_cli.fit import cross_validation
from bmmtools_cli.score.loo import pointwise_loo
from tests.stages.data_runs import fit, indifference_points, prepare, row

GAUSSIAN = {"name": "dd_indifference", "family": "gaussian", "clamp": False}
GROUP = "$b$ <i>"
LOG_K = np.random.default_rng(2).normal(-4.6, 0.4, 16)


def bmmtools(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def mazur(k, x):
    return 1 / (1 + k * x)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    data = indifference_points(mazur, LOG_K)
    # Several blocks of rows, which end in the middle of a subject.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cross_validation, "_BLOCK_NUMBERS", 100_000)
        section = {"sensitivity": True}
        return fit(tmp_path_factory.mktemp("plain"), data, model=GAUSSIAN, section=section), data


@pytest.fixture(scope="module")
def factorial(tmp_path_factory):
    """Unequal groups; k doubles in one of the four, and grows with age."""
    group = np.repeat(["a", "a", GROUP, GROUP], [6, 10, 12, 8])
    site = np.repeat(["x", "y", "x", "y"], [6, 10, 12, 8])
    age = 20.0 + 7 * np.arange(36) % 31
    log_k = -4.6 + np.log(2) * ((group == GROUP) & (site == "y")) + 0.03 * (age - 30)
    data = indifference_points(mazur, log_k + np.random.default_rng(3).normal(0, 0.1, 36))
    data |= {"group": group[data["id"]], "site": site[data["id"]], "age": age[data["id"]]}
    folder = tmp_path_factory.mktemp("factorial")
    run = fit(
        folder,
        data,
        model=GAUSSIAN,
        conditions={"group": ["a", GROUP], "site": ["x", "y"]},
        covariates={"age": {"mean": 0}},
        fit={"by": {"k": ["group", "site", "age"]}, "coding": "contrast"},
        priors={"effect.k": "normal(0, 2)"},
    )
    (folder / "data.csv").unlink()  # reports need only the cells
    return run, age


def test_means_weigh_levels_equally_and_follow_the_covariate(factorial):
    run, age = factorial
    cells = summarize(run, "means", term="k", at={"age": 30}, scale="link")
    assert cells["cell"].to_list() == ["a,x", "a,y", f"{GROUP},x", f"{GROUP},y"]
    assert cells["estimate"].to_list() == approx([-4.6, -4.6, -4.6, -3.91], abs=0.2)
    draws = summarize(run, "draws", scale="link")
    other = draws["k"] + draws[f"k[{GROUP}-a]"] + age.mean() * draws["k[age]"]
    other += (draws["k[y-x]"] + draws[f"k[{GROUP}-a,y-x]"]) / 2
    found = row(summarize(run, "means", by="group"), cell=GROUP)
    assert (found["estimate"], found["post_sd"]) == approx(
        (other.exp().median(), other.exp().std())
    )


def test_contrasts_within_another_factor_find_the_effect_where_it_is(factorial):
    run, _ = factorial
    absent, present = summarize(run, "contrasts", within="site", reference="a").to_dicts()
    assert (absent["within"], absent["contrast"]) == ("x", f"{GROUP} - a")
    assert absent["ratio_low"] < 1 < absent["ratio_high"] and absent["post_prob"] < 0.975
    assert 1 < present["ratio_low"] < 2 < present["ratio_high"] and present["post_prob"] > 0.999
    assert 10 ** present["log10"] == approx(present["ratio"], rel=1e-4)
    pairwise = row(summarize(run, "contrasts", by="group", within="site"), within="y")
    assert pairwise["estimate"] == approx(-present["estimate"])
    assert summarize(run, "contrasts", by=["group", "site"]).height == 6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--table means --by grup", "Did you mean 'group'"),
        ("--table means --at height=2", "no parameter is fitted by a covariate 'height'"),
        ("--table means --at age", "as in age=30"),
        ("--table contrasts --reference z", "no level 'z'"),
        ("--table contrasts --by site --within site", "both --by and --within"),
        ("--table contrasts --within site,group", "nothing to contrast"),
        ("--table loo --by site", "--by goes with --table means or contrasts"),
        ("--table sensitivity", "needs the sensitivity stage"),
    ],
)
def test_mistaken_options_name_their_remedy(factorial, words, message):
    with pytest.raises(InputError, match=message):
        bmmtools("summarize", factorial[0], *words.split())


@pytest.mark.parametrize("format", ["table", "latex", "csv"])
def test_every_table_prints(factorial, format):
    tables = "posterior means contrasts convergence priors fitted loo loo-rows draws"
    for table in tables.split():
        shown = bmmtools("summarize", factorial[0], "--table", table, "--format", format).stdout
        assert len(shown.splitlines()) > 1 and "NaN" not in shown, table


def test_priors_say_where_they_come_from(factorial):
    priors = summarize(factorial[0], "priors")
    assert row(priors, term="k[age]")["source"] == "plan"
    assert row(priors, term="k[age]")["high"] == approx(2 * 1.959964)
    assert row(priors, term="sigma")["source"] == "default"


def test_figures_keep_labels_as_text(factorial, tmp_path):
    bmmtools("report", factorial[0], "--figures", tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"curve.svg", "means.svg", "subjects.svg"}
    texts = ElementTree.parse(tmp_path / "curve.svg").getroot().itertext()
    assert f"group {GROUP}, site y" in [text.strip() for text in texts]


def test_loo_and_fitted_values_are_those_of_the_exported_draws_row_by_row(plain):
    run, data = plain
    draws = summarize(run, "draws")
    assert draws.select(".chain", ".iteration", ".draw").row(750) == (2, 1, 751)
    k = np.array([draws[f"subject_k[{subject}]"] for subject in data["id"]])
    curve = mazur(k, data["x"][:, None])
    expected = pointwise_loo(stats.norm.logpdf(data["y"][:, None], curve, draws["sigma"]))
    found = summarize(run, "loo-rows")
    assert found["line"].to_list() == list(range(2, 98))
    for name, values in expected.items():
        assert found[name].to_numpy() == approx(values, abs=1e-6)
    assert summarize(run, "fitted")["ci_low"].to_numpy() == approx(np.quantile(curve, 0.025, 1))


def test_loo_prefers_the_generating_equation(plain, tmp_path):
    def winner(*runs):
        table = pl.read_csv(bmmtools("compare", *runs, "--format", "csv").stdout.encode())
        assert "predicts better" in " ".join(bmmtools("compare", *runs).stdout.split())
        return table["run"][0]

    run, data = plain
    exponential = GAUSSIAN | {"equation": "exponential"}
    assert winner(fit(tmp_path / "a", data, model=exponential), run) == str(run)
    data = indifference_points(lambda k, x: np.exp(-k * x), LOG_K)
    right = fit(tmp_path / "b", data, model=exponential)
    assert winner(fit(tmp_path / "c", data, model=GAUSSIAN), right) == str(right)
    with pytest.raises(InputError, match="different data"):
        bmmtools("compare", run, right)
    assert "do not tell" in bmmtools("compare", run, shutil.copytree(run, tmp_path / "d")).stdout


def test_a_probability_is_not_compared_with_a_density(plain, tmp_path):
    data = plain[1] | {"y": np.where(plain[1]["y"] < 0.1, 0, plain[1]["y"])}
    quick = {"sampler": {"draws": 50, "min_ess": 10}}
    models = {"family": "gaussian"}, {"boundary": "zoib"}
    runs = [
        fit(tmp_path / str(i), data, model={"name": "dd_indifference", **model}, **quick)
        for i, model in enumerate(models)
    ]
    with pytest.raises(InputError, match="a probability and the other a density"):
        bmmtools("compare", *runs)


def test_wider_priors_expose_a_prior_that_drives_the_result(plain, tmp_path):
    run, data = plain
    assert not summarize(run, "sensitivity")["sensitive"].any()
    section = {"sensitivity": True, "loo": False}
    pulled = fit(tmp_path, data, model=GAUSSIAN, priors={"k": "normal(-4, 0.1)"}, section=section)
    found = row(summarize(pulled, "sensitivity"), term="k", level="population")
    assert found["sensitive"] and found["shift"] < -1


def test_a_short_run_fails_the_strict_verdict_in_every_table(plain, tmp_path):
    run = fit(tmp_path, plain[1], model=GAUSSIAN, sampler={"draws": 50, "min_ess": 10, "chains": 1})
    assert "NOT CONVERGED" in bmmtools("summarize", run, "--table", "convergence").stdout
    assert "did not converge" in bmmtools("summarize", run, "--table", "means").stderr
    assert "No verdict" in bmmtools("compare", run, plain[0]).stdout


def test_a_failed_fit_gives_its_cause(plain, tmp_path):
    study = prepare(tmp_path, plain[1], model=GAUSSIAN, section={"sensitivity": 3})
    for cell in study.schedule.cells:
        rows = cell.work.record_failure("out of memory")
        study.folder.cell_path(cell.stage, cell.key).write_bytes(encode_cell(rows, cell.key))
    run = study.folder.path
    for table in "means", "loo", "draws", "fitted":
        with pytest.raises(InputError, match="out of memory"):
            summarize(run, table)
    for table in "posterior", "convergence", "sensitivity":
        assert "out of memory" in bmmtools("summarize", run, "--table", table).stderr
    assert "half_student_t(3, 3)" in (
        bmmtools("summarize", run, "--table", "priors", "--stage", "sensitivity").stdout
    )


def test_rachlin_gives_one_curve_in_days_and_in_weeks(tmp_path):
    days = indifference_points(
        lambda k, x: 1 / (1 + 4 * k * x**0.7), LOG_K, delays=(0, 7, 28, 91, 364, 728)
    )
    model = GAUSSIAN | {"equation": "rachlin"}
    runs = [
        fit(tmp_path / str(unit), days | {"x": days["x"] / unit}, model=model) for unit in (1, 7)
    ]
    in_days, in_weeks = (summarize(run, "draws") for run in runs)
    assert in_days["s"].quantile(0.001) < 0.7 < in_days["s"].quantile(0.999)
    converted = in_days["k"].log() + in_days["s"] * np.log(7)
    assert converted.mean() == approx(in_weeks["k"].log().mean(), abs=0.15 * converted.std())
    first, second = (summarize(run, "fitted")["estimate"].to_numpy() for run in runs)
    assert first == approx(second, abs=0.004)
    assert (first[days["x"] == 0] == 1).all()
    assert special.logit(first[days["x"] == 91]).mean() == approx(
        -np.log(4 * 91**0.7) + 4.6, abs=0.3
    )


def test_rachlin_refuses_rates_in_different_units(plain, tmp_path):
    with pytest.raises(InputError, match="one s"):
        prepare(tmp_path, plain[1], model=GAUSSIAN | {"equation": "rachlin"}, fit={"varying": "s"})


@pytest.mark.parametrize(("option", "n_priors"), [("correlated", 5), ("independent", 4)])
def test_precision_per_subject_may_correlate_with_k(plain, tmp_path, option, n_priors):
    model = {"name": "dd_indifference", "boundary": "squeeze", "subject_precision": option}
    (cell,) = prepare(tmp_path, plain[1], model=model).schedule.cells
    priors = [prior["prior"] for prior in cell.work.record_failure("")["priors"][0]]
    assert len(priors) == n_priors and ("lkj(2)" in priors) == (option == "correlated")


def test_a_model_of_summaries_is_cross_validated_by_summary_and_not_against_trials(tmp_path):
    rng = np.random.default_rng(4)
    data = {"id": np.repeat(range(6), 30), "rt": 0.3 + rng.gamma(2, 0.15, 180)}
    data["response"] = (rng.random(180) < 0.8).astype(int)
    quick = {"sampler": {"draws": 50, "min_ess": 10, "chains": 2, "strict": False}}
    pooled = fit(tmp_path / "a", data, model={"name": "ezdm", "data": "trials"}, **quick)
    assert (
        len(bmmtools("summarize", pooled, "--table=loo-rows", "--format=csv").stdout.split()) == 7
    )
    with pytest.raises(InputError, match="6 and 180 rows"):
        bmmtools("compare", pooled, fit(tmp_path / "b", data, model="ddm", **quick))
