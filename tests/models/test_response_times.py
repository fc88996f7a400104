import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.probe import Probe, log_densities
from bmmtools_cli.models.base import RowError
from bmmtools_cli.models.families.decision_moments import cumulants, upper_probability
from bmmtools_cli.models.families.first_passage import diffusion_trials, wald_times
from bmmtools_cli.models.library.cswald import Cswald
from bmmtools_cli.models.library.ddm import Ddm
from bmmtools_cli.models.library.ezdm import Ezdm
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.stages import data
from bmmtools_cli.stages.setup import Setup

# A Kolmogorov distance times the root of n exceeds this with probability 1e-4.
KOLMOGOROV_LIMIT = 2.23
TIMES = np.geomspace(1e-6, 300, 6001)
quick = settings(max_examples=25, deadline=None, derandomize=True)


def link_values(model, **natural):
    return {
        p.name: float(LINKS[p.link].link(natural[p.name]) if p.name in natural else p.typical)
        for p in model.parameters()
    }


def density(model, rows, **natural):
    rows = {name: np.array(column, float) for name, column in rows.items()}
    eta = np.array([list(link_values(model, **natural).values())])
    return log_densities(model, eta, rows, np.zeros(len(next(iter(rows.values()))), int))


def draw(model, n, rows=None, **natural):
    eta = {name: np.full(n, value) for name, value in link_values(model, **natural).items()}
    rows = rows or {}
    return rows | model.simulate(np.random.default_rng(1), eta, rows, np.zeros(n, int))


def per_log_time(model, response, **natural):
    rows = {"rt": 0.3 + TIMES, "response": np.full(len(TIMES), response)}
    return TIMES * np.exp(density(model, rows, **natural))


def distance_from_density(rows, model, **natural):
    gaps = []
    for response in (0, 1):
        curve = per_log_time(model, response, **natural)
        expected = integrate.cumulative_simpson(curve, x=np.log(TIMES), initial=0)
        times = np.sort(rows["rt"][rows["response"] == response]) - 0.3
        gaps.append(np.abs(np.searchsorted(times, TIMES) / len(rows["rt"]) - expected).max())
    return max(gaps) * np.sqrt(len(rows["rt"]))


def trials(rt, response):
    return {"rt": np.array(rt, float), "response": np.array(response, float)}


def summaries(**changes):
    row = {"n_trials": 100, "n_upper": 80, "mean_rt": 0.5, "var_rt": 0.02} | changes
    return {name: np.array([value], float) for name, value in row.items()}


@pytest.mark.parametrize(
    ("model", "drift", "bound", "zr"),
    [
        (Ddm(), 1.5, 1.2, 0.5),
        (Ddm(), 0, 2, 0.3),
        (Ddm(), -12, 3, 0.95),
        (Ddm(), 0.5, 0.3, 0.1),
        (Cswald(version="crisk"), 2, 1.5, 0.5),
        (Cswald(version="crisk"), -0.5, 1, 0.7),
        (Cswald(version="crisk"), 0, 1, 0.4),
    ],
)
def test_simulated_trials_follow_the_density(model, drift, bound, zr):
    rows = draw(model, 100_000, drift=drift, bound=bound, zr=zr)
    assert distance_from_density(rows, model, drift=drift, bound=bound, zr=zr) < KOLMOGOROV_LIMIT
    # Steps of a millisecond would overshoot by about this much.
    wider = distance_from_density(rows, model, drift=drift, bound=bound * 1.04, zr=zr)
    assert wider > KOLMOGOROV_LIMIT


@quick
@given(st.floats(-6, 6), st.floats(0.5, 3), st.floats(0.03, 0.97))
def test_the_density_has_the_choice_probability_and_cumulants_of_the_formulas(drift, bound, zr):
    curve = per_log_time(Ddm(), 1, drift=drift, bound=bound, zr=zr)
    mass = np.trapezoid(curve, np.log(TIMES))
    mean = np.trapezoid(curve * TIMES, np.log(TIMES)) / mass
    m2, m3, m4 = (
        np.trapezoid(curve * (TIMES - mean) ** k, np.log(TIMES)) / mass for k in (2, 3, 4)
    )
    v, a, w = np.array([[drift], [bound], [zr]])
    assert mass == pytest.approx(upper_probability(v, a, w)[0], rel=1e-7, abs=1e-14)
    np.testing.assert_allclose([mean, m2, m3, m4 - 3 * m2**2], cumulants(v, a, a * w)[:, 0], 1e-6)


@pytest.mark.parametrize("zr", [0.001, 0.2, 0.5, 0.8, 0.999])
def test_the_short_series_match_a_long_one_on_both_sides_of_their_seams(zr):
    u, k = np.append(np.geomspace(0.03, 5, 200), [0.4, 1 / (2 * np.pi)]), np.arange(1, 60)[:, None]
    exact = np.pi * np.sum(k * np.exp(-((k * np.pi) ** 2) * u / 2) * np.sin(k * np.pi * zr), axis=0)
    found = density(Ddm(), trials(0.3 + u, 0 * u), drift=0, bound=1, zr=zr)
    np.testing.assert_allclose(found, np.log(exact), atol=1e-6, rtol=0)


@quick
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e2), st.floats(1e-6, 1 - 1e-6))
def test_the_walk_ends_for_any_values(drift, bound, zr):
    values = (np.full(50, value) for value in (drift, bound, zr))
    time, _ = diffusion_trials(np.random.default_rng(0), *values)
    assert np.all(np.isfinite(time) & (time > 0))


def test_a_racer_with_negative_drift_may_never_finish():
    n = 100_000
    times = wald_times(np.random.default_rng(0), np.full(n, -1.0), np.full(n, 0.5))
    assert np.isfinite(times).mean() == pytest.approx(np.exp(-1), abs=4 * 0.5 / np.sqrt(n))


@pytest.mark.parametrize(("drift", "bound"), [(2, 0.75), (25, 16), (40, 0.5), (0.01, 30)])
def test_wald_survival_holds_far_in_the_tail(drift, bound):
    t = np.geomspace(1e-3, 100, 400)
    first = special.log_ndtr((bound - drift * t) / np.sqrt(t))
    second = 2 * drift * bound + special.log_ndtr(-(bound + drift * t) / np.sqrt(t))
    found = density(Cswald(), trials(0.3 + t, 0 * t), drift=drift, bound=bound)
    np.testing.assert_allclose(found, first + np.log(-np.expm1(second - first)), 1e-6, 1e-6)


@pytest.mark.parametrize("response", [[0, 0], [1, 1], [0, 1]])
def test_the_simple_version_has_a_slope_with_any_mix_of_responses(response):
    """Its errors may come before ndt, and either kind of row may be absent."""
    rows = trials([0.6 if response[0] else 0.1, 0.7], response)
    probe = Probe("embedded", [Likelihood.of(Cswald(), rows, np.zeros(2, int), {"ndt"})])
    eta = np.array(list(link_values(Cswald()).values()))
    steps = 1e-5 * np.eye(4)
    densities, slopes = probe.evaluate(np.vstack([eta + steps, eta - steps, eta]))
    above, below = np.split(densities[:-1].sum(axis=1), 2)
    np.testing.assert_allclose(slopes[-1], (above - below) / 2e-5, atol=1e-6)


def test_without_errors_the_wald_estimates_are_those_of_its_closed_form():
    rows = draw(Cswald(censoring_median=1000), 200_000)
    t = rows["rt"] - 0.3
    bound = (np.mean(1 / t) - 1 / t.mean()) ** -0.5
    assert rows["response"].all()
    assert (bound, bound / t.mean()) == pytest.approx((0.75, 2), rel=0.01)
    assert np.isfinite(density(Cswald(), trials(rows["rt"][:5], [1] * 5))).all()


def test_the_default_censoring_gives_the_errors_that_the_catalogue_states():
    assert 1 - draw(Cswald(), 100_000)["response"].mean() == pytest.approx(0.08, abs=0.01)


@pytest.mark.parametrize("version", ["simple", "crisk"])
def test_the_ddm_generator_gives_diffusion_trials_and_says_so(version):
    model = Cswald(version=version, generator="ddm")
    # Both versions' typical values stand for a separation of 1.5.
    assert distance_from_density(draw(model, 50_000), Ddm(), drift=2, bound=1.5) < KOLMOGOROV_LIMIT
    assert not model.simulates_its_likelihood()
    assert Cswald(version=version).simulates_its_likelihood()


def test_the_simple_bound_is_not_the_quantity_that_the_ddm_calls_bound():
    simple, crisk, ddm = (m.parameters()[1] for m in (Cswald(), Cswald(version="crisk"), Ddm()))
    assert simple.quantity != crisk.quantity == ddm.quantity


@pytest.mark.parametrize(
    ("model", "wall"), [(Ddm(), 0.2), (Cswald(version="crisk"), 0.2), (Cswald(), 0.4)]
)
def test_ndt_stays_below_the_fastest_decision_of_its_unit(model, wall):
    rows = trials([0.5, 0.2, 0.4, 0.9], [1, 0, 1, 1])
    bounds, _ = Likelihood.of(model, rows, np.array([0, 0, 0, 1]), {"ndt"}).upper_bounds()
    np.testing.assert_allclose(np.exp(bounds[:, 2]), [wall, 0.9])
    assert np.isinf(np.delete(bounds, 2, axis=1)).all()
    assert np.isfinite(density(model, rows, ndt=wall - 1e-4)).all()
    assert not np.isfinite(density(model, rows, ndt=wall + 1e-4)).all()


@pytest.mark.parametrize("model", [Cswald(), Ezdm()])
def test_drift_bound_and_noise_cannot_all_be_free(model):
    model.check_free({"drift", "ndt", "s"})
    with pytest.raises(InputError, match="Fix one"):
        model.check_free({"drift", "bound", "s"})


@pytest.mark.parametrize("make", [Ddm, Cswald, lambda **options: Ezdm(data="trials", **options)])
def test_milliseconds_are_refused_until_the_plan_states_them(make):
    seconds, milliseconds = trials([0.45, 0.8], [1, 0]), trials([450, 800], [1, 0])
    with pytest.raises(RowError, match=r"model: \{name: \w+, unit: milliseconds\}"):
        make().read(milliseconds)
    with pytest.raises(InputError, match="unit: seconds"):
        make(unit="milliseconds").read(seconds)
    np.testing.assert_allclose(make(unit="milliseconds").read(milliseconds)["rt"], seconds["rt"])


@pytest.mark.parametrize(
    ("rt", "response", "message"),
    [(0, 1, "above 0"), (-1, 1, "above 0"), (620, 1, "milliseconds"), (0.5, 2, "response must")],
)
def test_an_impossible_trial_is_named(rt, response, message):
    with pytest.raises(RowError, match=f"row 3: .*{message}"):
        Ddm().read(trials([0.5, 0.6, rt], [1, 0, response]))


def test_notes_name_anticipations_and_too_many_errors():
    subject = np.array(["a", "a", "b", "b"])
    assert not Ddm().notes(trials([0.5, 0.6, 0.4, 0.7], [1, 1, 1, 0]), subject)
    (note,) = Ddm(unit="milliseconds").notes(trials([500, 60, 400, 700], [1, 1, 1, 0]), subject)
    assert "1 trial(s) of 1 subject(s)" in note
    (note,) = Cswald().notes(trials([0.5, 0.6, 0.4, 0.1], [1, 1, 1, 0]), subject)
    assert "1 of 2 subjects" in note


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mean_rt": 500, "var_rt": 20_000}, "unit: milliseconds"),
        ({"var_rt": 20_000}, "seconds squared"),
        ({"var_rt": 2e-8}, "far too small"),
        ({"var_rt": 0}, "above 0"),
        ({"n_upper": 0.8}, "not a proportion"),
        ({"n_upper": 101}, "from 0 to n_trials"),
        ({"n_trials": 2, "n_upper": 1}, "at least 3"),
    ],
)
def test_impossible_summaries_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Ezdm().read(summaries(**changes))


def test_a_variance_in_milliseconds_is_scaled_twice():
    rows = Ezdm(unit="milliseconds").read(summaries(mean_rt=500, var_rt=20_000))
    assert (rows["mean_rt"][0], rows["var_rt"][0]) == pytest.approx((0.5, 0.02))


def test_a_boundary_with_one_response_counts_whatever_its_summaries_say():
    model = Ezdm(version="4par")
    upper = {"n_upper": 99, "mean_rt_upper": 0.5, "var_rt_upper": 0.02}
    empty, zero = (
        density(model, model.read(summaries(**upper, mean_rt_lower=x, var_rt_lower=x)))
        for x in (np.nan, 0)
    )
    assert np.isfinite(empty).all() and empty == zero


def test_summaries_vary_as_those_of_diffusion_trials_do():
    """A normal likelihood would understate the variance of var_rt almost fourfold."""
    cells, n = 10_000, 50
    exact = draw(Ezdm(), cells, {"n_trials": np.full(cells, n)})
    model = Ezdm(data="trials")
    real, _ = model.pooled(draw(model, cells * n), np.repeat(np.arange(cells), n))
    names = ("n_upper", "mean_rt", "var_rt")
    a, b = (np.array([rows[name] for name in names]) for rows in (exact, real))
    np.testing.assert_allclose(a.mean(axis=1), b.mean(axis=1), rtol=0.02)
    np.testing.assert_allclose(np.cov(a[1:]), np.cov(b[1:]), rtol=0.12)
    assert b[2].var() > 3 * 2 * b[2].mean() ** 2 / (n - 1)


@pytest.mark.parametrize("version", ["3par", "4par"])
def test_trials_have_the_density_of_their_summaries(version):
    rt, response = np.array([0.4, 0.5, 0.9, 0.6, 0.45]), np.array([1, 1, 1, 0, 0])
    sets = {"": rt, "_upper": rt[:3], "_lower": rt[3:]}
    row = {"n_trials": [5], "n_upper": [3]}
    row |= {f"mean_rt{suffix}": [times.mean()] for suffix, times in sets.items()}
    row |= {f"var_rt{suffix}": [times.var(ddof=1)] for suffix, times in sets.items()}
    np.testing.assert_allclose(
        density(Ezdm(version=version, data="trials"), trials(rt, response)),
        density(Ezdm(version=version), row),
    )


def test_a_cell_of_equal_times_enters_through_its_counts():
    found = density(Ezdm(data="trials"), trials([0.7] * 3, [1, 1, 1]), drift=1.5, bound=1)
    assert found == pytest.approx([3 * np.log(special.expit(1.5))])


@quick
@given(st.floats(0.2, 3), st.sampled_from([-1, 1]), st.floats(0.5, 2.5))
def test_the_ez_equations_invert_the_moments(speed, sign, bound):
    v, a = np.array([[sign * speed], [bound]])
    k1, k2, _, _ = cumulants(v, a, a / 2)[:, 0]
    n_upper = 1e6 * special.expit(v * a)[0]
    found = Ezdm().closed_form(
        summaries(n_trials=1e6, n_upper=n_upper, mean_rt=0.3 + k1, var_rt=k2)
    )
    assert found == pytest.approx({"drift": v[0], "bound": np.log(bound), "ndt": np.log(0.3)})


@pytest.mark.parametrize("n_upper", [0, 50, 100])
def test_the_ez_equations_survive_none_half_and_all(n_upper):
    assert np.isfinite(list(Ezdm().closed_form(summaries(n_upper=n_upper)).values())).all()


def test_the_ez_equations_recover_simulated_diffusion_trials():
    found = Ddm().closed_form(draw(Ddm(), 200_000))
    assert found == pytest.approx(
        {"drift": 1.5, "bound": np.log(1.2), "ndt": np.log(0.3)}, abs=0.02
    )


def test_a_file_of_trials_is_fitted_and_cross_validated_by_its_summaries(tmp_path):
    rows = draw(Ddm(), 400)
    lines = (f"{i // 100},{rt},{x}" for i, (rt, x) in enumerate(zip(*rows.values(), strict=True)))
    (tmp_path / "trials.csv").write_text("\n".join(["id,rt,response", *lines]))
    plan = {
        "seed": 1,
        "model": {"name": "ezdm", "data": "trials"},
        "data": {"file": "trials.csv"},
        "fit": {"shared": ["drift", "bound", "ndt"]},
    }
    (cell,) = data.schedule(Setup(Plan.model_validate(plan), tmp_path)).cells
    result = cell.work.run()
    assert [row["line"] for row in result["loo"][0]["rows"]] == [2, 102, 202, 302]
    assert result.filter(term="drift")["estimate"][0] == pytest.approx(1.5, abs=0.4)
