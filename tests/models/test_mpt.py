import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.library.mpt import TWO_HIGH_THRESHOLDS, Mpt
from tests.models.count_rows import densities, estimates_from_many_trials, rows_of

TEXT = "\n".join(TWO_HIGH_THRESHOLDS)
SEPARATE = [x.replace("D", "Do" if x.startswith("old") else "Dn") for x in TWO_HIGH_THRESHOLDS]
WIDE = {"hit": [8], "miss": [2], "fa": [1], "cr": [4]}


def from_file(folder, content):
    (folder / "model.eqn").write_bytes(content)
    return Mpt.model_validate({"eqn": "model.eqn"}, context={"base_dir": folder})


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        f"6\n{TEXT}\n\n".encode(),
        f"Two high thresholds (2HT)\n{TEXT}".encode(),
        f"Tree Category Equation\n{TEXT}".encode(),
        f"# trees\n6\n{TEXT} # last".replace("*", " * ").encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace(" ", "\t").encode("utf-16"),
        f"6;;\n{TEXT}".replace(" ", ";").encode(),
    ],
)
def test_eqn_files_as_people_save_them(tmp_path, content):
    assert from_file(tmp_path, content).fingerprint() == Mpt().fingerprint()


def test_the_content_of_the_file_is_stored(tmp_path):
    model = from_file(tmp_path, "\n".join(SEPARATE).encode())
    (tmp_path / "model.eqn").unlink()
    assert Mpt.model_validate(model.model_dump(mode="json")).eqn == tuple(SEPARATE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"7\n{TEXT}", "line 1 announces 7 branches, but 6 follow"),
        (TEXT.replace("old hit D", "old hit D)"), "line 1: cannot read"),
        (TEXT.replace("new cr D", "new D"), "line 5: expected a tree"),
        (TEXT.replace("new cr D\n", ""), "tree 'new' do not sum to 1"),
        ("t a p*q\nt b 1-p*q", "line 2: a branch must be a product"),
        ("t a ((p+q)^50)^50\nt b 1-p", "at most 1000 branches"),
        ("t a ((p^50)^50)^50\nt b 1-p", "at most 200 factors"),
        ("t a p\n" * 1002, "at most 1000 branches"),
        ("t id p\nt b 1-p", "another meaning"),
        ("# nothing", "no branch"),
        ("#" * 200_001, "larger than"),
    ],
    ids=lambda x: x[:20],
)
def test_mistakes_in_a_file_are_refused(tmp_path, text, cause):
    with pytest.raises(ValidationError, match=cause):
        from_file(tmp_path, text.encode())


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"pq012+-*/^()", "(1-p)"]), max_size=9).map("".join))
def test_any_branch_is_refused_or_completes_the_tree(text):
    try:
        model = Mpt(eqn=["t a p", "t b (1-p)", f"t b {text}"])
    except ValidationError as error:
        assert error.errors()[0]["type"] == "value_error"
    else:
        assert np.exp(densities(model, rows_of(response=["a", "b"]))).sum() == pytest.approx(1)


def test_sums_powers_and_constants_are_multiplied_out():
    model = Mpt(eqn=["1 1 u^2", "1 2 u*(1-u) + (1-u)*u", "1 3 (1-u)^2/4", "1 4 (1-1/4)*(1-u)**2"])
    found = np.exp(densities(model, rows_of(response=list("1234"))))
    np.testing.assert_allclose(found, [0.49, 0.42, 0.0225, 0.0675])


def test_separate_detection_parameters_are_not_identified():
    free = {"Do", "Dn", "g"}
    with pytest.raises(InputError, match=r"Do, g, Dn.*rank 2 for 3"):
        Mpt(eqn=SEPARATE).check_free(free)
    Mpt(eqn=SEPARATE).check_free({"Do", "Dn"})
    allowed = Mpt(eqn=SEPARATE, allow_unidentified=True)
    allowed.check_free(free)
    assert "rank 2 for 3" in allowed.cautions(dict.fromkeys(free, ()))[0]


def test_only_the_confounded_parameters_are_named():
    model = Mpt(eqn=["s a p*q", "s b p*(1-q)", "s b (1-p)", "t c r", "t d (1-r)"])
    with pytest.raises(InputError, match="identify p, q:"):
        model.check_free({"p", "q", "r"})


@pytest.mark.parametrize(
    ("restrictions", "names"),
    [
        (["Dn = Do"], ["Do", "g"]),
        ("Do = Dn = D", ["D", "g"]),
        ({"g": 0.5}, ["Do", "Dn"]),
        (["Do = Dn", "Dn = 7/10"], ["g"]),
    ],
)
def test_restrictions_equate_and_fix(restrictions, names):
    model = Mpt(eqn=SEPARATE, restrictions=restrictions)
    assert [p.name for p in model.parameters()] == names
    assert densities(model, rows_of(**WIDE)) == pytest.approx(densities(Mpt(), rows_of(**WIDE)))


@pytest.mark.parametrize(
    ("restrictions", "cause"),
    [
        (["Dn = DO"], "Did you mean 'Do'"),
        (["Dn = Do", "Do = Dn"], "circle"),
        (["g = 0.5", "g = 0.4"], "twice"),
        (["g = 1.5"], "from 0 to 1"),
        (["g = Do * Dn"], "write a restriction as"),
        (["Dn < Do"], "cannot read"),
    ],
)
def test_mistakes_in_restrictions_are_refused(restrictions, cause):
    with pytest.raises(ValidationError, match=cause):
        Mpt(eqn=SEPARATE, restrictions=restrictions)


def test_a_restriction_can_make_a_category_impossible():
    model = Mpt(restrictions={"g": 0})
    expected = np.log(45 * 0.7**8 * 0.3**2)
    assert densities(model, rows_of(**WIDE | {"fa": [0]})) == pytest.approx(expected)
    with pytest.raises(InputError, match="fa has responses, but probability 0"):
        model.read(rows_of(**WIDE))


def test_the_three_layouts_of_a_file_agree():
    nan = np.nan
    by_tree = rows_of(tree_id=["old", "new"], hit=[8, nan], miss=[2, 0], fa=[nan, 1], cr=[nan, 4])
    by_trial = rows_of(response=[name for name, (n,) in WIDE.items() for _ in range(n)])
    expected = np.log(45 * 0.85**8 * 0.15**2 * 5 * 0.15 * 0.85**4)
    assert densities(Mpt(), rows_of(**WIDE)).sum() == pytest.approx(expected)
    assert densities(Mpt(), by_tree).sum() == pytest.approx(expected)
    assert densities(Mpt(), by_trial).sum() + np.log(45 * 5) == pytest.approx(expected)


def test_replicates_of_a_wide_row_keep_each_trees_total():
    eta = {"D": np.zeros(1), "g": np.zeros(1)}
    rows = Mpt().read(rows_of(**WIDE))
    new = Mpt().simulate(np.random.default_rng(0), eta, rows, np.zeros(1, int))
    assert (new["hit"] + new["miss"], new["fa"] + new["cr"]) == (10, 5)


def test_rows_must_fit_their_tree():
    with pytest.raises(InputError, match="fa has responses, but is not in this row's tree"):
        Mpt().read(rows_of(**WIDE, tree_id=["old"]))
    with pytest.raises(InputError, match="no tree 'olds'"):
        Mpt().read(rows_of(**WIDE, tree_id=["olds"]))
    with pytest.raises(InputError, match="share categories"):
        Mpt(eqn=["s a p", "s b 1-p", "t a q", "t b 1-q"]).read(rows_of(a=[1], b=[2]))


def test_a_long_branch_does_not_underflow():
    model = Mpt(eqn=["t a p^20", *(f"t b p^{k}*(1-p)" for k in range(20))])
    assert densities(model, rows_of(response=["a"]), p=-50) == pytest.approx(-1000)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_the_closed_form_recovers_the_truth(link):
    truth = {"D": 0.4, "g": -0.3}
    assert estimates_from_many_trials(Mpt(link=link), **truth) == pytest.approx(truth, abs=0.03)
