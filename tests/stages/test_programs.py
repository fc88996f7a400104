import numpy as np
import pytest

from bmmtools_cli import api
from bmmtools_cli.errors import InputError
from bmmtools_cli.models.stan_source import declared, read_with_includes
from bmmtools_cli.plan.document import read_document
from bmmtools_cli.resources import PLANS_DIR
from bmmtools_cli.stages.schedule import schedule_plan
from tests.stages.in_process import calibrated, cells_of, run_here

STAN = """\
data {
  int n;
  vector[n] y;
}
parameters {
  real mu;
}
model {
  mu ~ std_normal();
  y ~ normal(mu, 1);
}
generated quantities {
  vector[n] log_lik;
  for (i in 1:n) log_lik[i] = normal_lpdf(y[i] | mu, 1);
}
"""
PYTHON = """\
import numpy as np

def simulate(rng, n):
    mu = rng.normal()
    return {"mu": mu}, {"n": n, "y": rng.normal(mu, 1, n)}
"""
QUICK = {"chains": 2, "warmup": 100}
SBC = {"simulations": 15, "grid": {"n": 10}}


def program(folder, *edits, stan=STAN, python=PYTHON):
    for old, new in edits:
        assert old in stan + python
        stan, python = stan.replace(old, new), python.replace(old, new)
    (folder / "my.stan").write_text(stan)
    (folder / "my.py").write_text(python)
    return {"model": {"stan": "my.stan", "simulator": "my.py"}, "sampler": QUICK}


def test_a_sound_program_passes_with_data_and_without(tmp_path):
    judged = calibrated(tmp_path, **program(tmp_path), sbc=SBC | {"grid": {"n": [0, 10]}})
    assert judged.verdict.status == "passed"
    assert judged.tests["term"].to_list() == ["mu", "log_lik"] * 2
    assert judged.rows.filter(condition="row-1", term="log_lik")["rank"].n_unique() > 5


def test_a_likelihood_left_out_fails_by_the_programs_own_log_lik(tmp_path):
    judged = calibrated(tmp_path, **program(tmp_path, ("y ~ normal(mu, 1);", "")), sbc=SBC)
    assert judged.tests["passed"].to_list() == [True, False]


def test_a_log_lik_that_shares_the_bug_fails_by_its_inert_rows(tmp_path):
    edits = ("y ~ normal", "y[1:5] ~ normal"), ("= normal_lpdf", "= (i <= 5) * normal_lpdf")
    verdict = calibrated(
        tmp_path, **program(tmp_path, *edits), sbc=SBC | {"simulations": 2}
    ).verdict
    assert (verdict.status, verdict.criterion, verdict.value) == ("failed", "inert_rows", 0.5)


def test_the_log_lik_of_the_truth_is_exact_or_counts_against_the_program(tmp_path):
    cells = cells_of(tmp_path, **program(tmp_path, ("real mu", "real<lower=0> mu")), sbc=SBC)
    by_sign = {bool(x.work.study.simulate().truth["mu"] > 0): x.work for x in cells}
    simulated = by_sign[True].study.simulate()
    expected = -np.sum((simulated.data["y"] - simulated.truth["mu"]) ** 2 + np.log(2 * np.pi)) / 2
    assert by_sign[True].run()["true_value"][1] == pytest.approx(expected)
    assert by_sign[False].run()["rank"].to_list() == [0, 0]


def test_rejections_are_counted(tmp_path):
    python = PYTHON + 'def reject(data):\n    return data["y"].mean() < 1\n'
    work = cells_of(tmp_path, **program(tmp_path, python=python), sbc=SBC)[0].work
    assert work.study.simulate().data["y"].mean() >= 1
    assert work.run()["n_rejected"][0] == work.study.simulate().n_rejected


SHAPES = """
data { int n; }
parameters { matrix[2, 3] m; array[2] vector[2] a; corr_matrix[2] r; matrix[n, 2] none; }
model { to_vector(m) ~ normal([1, 4, 2, 5, 3, 6]', 0.01); a[1] ~ normal([7, 8]', 0.01);
        a[2] ~ normal([9, 10]', 0.01); }
"""
SHAPES_PYTHON = """
import numpy as np
def simulate(rng, n, flag):
    assert flag is False
    m, a = np.arange(1.0, 7).reshape(2, 3), [[7.0, 8], [9, 10]]
    return {"m": m, "a": a, "r": np.eye(2), "none": np.zeros((0, 2))}, {"n": n}
def derived(values, data):
    return {"sums": values["m"].sum(axis=1)}
"""


def test_recovery_matches_elements_by_index_and_extends_its_chains(tmp_path):
    plan = program(tmp_path, stan=SHAPES, python=SHAPES_PYTHON)
    plan["sampler"] = {"chains": 2, "draws": 100, "warmup": 200}
    folder = run_here(tmp_path, **plan, grid={"n": 0, "flag": False}, replications=2)
    table = api.summarize(folder.path)
    known = table.filter(~table["term"].str.starts_with("r["))
    assert known["true_value"].to_list() == [*range(1, 11), 6, 15]
    assert known["term"].to_list()[1::5] == ["m[1,2]", "a[1,1]", "sums[2]"]
    assert known["bias"].abs().max() < 0.01
    fits = api.summarize(folder.path, "fits")
    assert fits["n_draws"].min() > 100
    assert fits["max_rhat"].max() < 1.05


def test_the_shipped_example_has_its_four_designs():
    cells = schedule_plan(read_document(PLANS_DIR / "groups.yaml"), PLANS_DIR).cells
    assert len(cells) == 4 * 32
    for cell, n_terms in zip(cells, [21, 5, 5, 27], strict=False):
        assert cell.work.run().filter(converged=True).drop_nulls("rank").height == n_terms


def test_an_edit_changes_keys_but_not_data(tmp_path):
    before = cells_of(tmp_path, **program(tmp_path), sbc=SBC)[0]
    after = cells_of(tmp_path, **program(tmp_path, ("normal(mu, 1);", "normal(mu, 2);")), sbc=SBC)[
        0
    ]
    assert before.key != after.key
    assert before.work.study.simulate().truth == after.work.study.simulate().truth


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("real mu;", "real mu"), r"my\.stan, line [67]: .*;"),
        (("y ~ normal(mu", "y ~ normal(nu"), r'my\.stan, line 10: Identifier "nu"'),
        (('{"mu": mu}', '{"Mu": mu}'), r"my\.py, line 3: the truth has 'Mu'.*Did you mean 'mu'"),
        (('{"mu": mu}', '{"mu": [mu, mu]}'), r"shape \(2,\), but in .*my\.stan, line 6"),
        (('"y":', '"yy":'), r"my\.stan, line 3: 'y' is missing.*my\.py, line 3.*'yy'"),
        (("(mu, 1, n)", "(mu, 1, n + 1)"), r"my\.py, line 3.*variable name=y"),
        (("rng.normal()", "1 / 0"), r"my\.py, line 4: ZeroDivisionError"),
        (("rng.normal()", "rng.normal("), r"my\.py, line 4: SyntaxError"),
        (("rng.normal()", "np.random.normal()"), "Take every random number from `rng`"),
        (("rng, n)", "rng, size)"), r"my\.py, line 3: cannot call.*The design has: n"),
        (('{"mu": mu}, ', ""), "return two dicts"),
        (('"n": n', '"n": "ten"'), "n must be a number"),
        (("real mu;", "real mu; real<lower=0, upper=1> p;"), "line 6: .*without a true 'p'"),
        (("def simulate", "def draw"), "must define simulate"),
    ],
)
def test_mistakes_point_to_the_users_file_and_line(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        cells_of(tmp_path, **program(tmp_path, edit), sbc=SBC)


def test_sections_that_would_be_ignored_are_refused(tmp_path):
    with pytest.raises(InputError, match="priors: This is for hierarchical models"):
        cells_of(tmp_path, **program(tmp_path), sbc=SBC, priors={"mu": "normal(0, 1)"})


def test_declarations_are_found_past_comments_bounds_and_includes(tmp_path):
    (tmp_path / "more.stan").write_text("real extra; // a, b;\nreal last;\n")
    (tmp_path / "my.stan").write_text(
        'functions { void f() { print("// }"); } }\ndata {\n/* int no;\n*/ int<lower=0> n, k;\n'
        "array[n, max({k, 1})] vector<lower=fmin(0, 1), upper=k>[2] x;\n#include more.stan\n}\n"
        "transformed data { int t; }\nparameters { }\ntransformed parameters { real u; }"
    )
    text = read_with_includes(tmp_path / "my.stan").text
    assert declared(text, "data") == {"n": 4, "k": 4, "x": 5, "extra": 6, "last": 6}
    assert declared(text, "parameters") == {}
