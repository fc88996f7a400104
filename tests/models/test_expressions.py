import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bmmtools_cli.models.expressions import (
    FUNCTIONS,
    MAX_CHARACTERS,
    MAX_DEPTH,
    MAX_TOKENS,
    Call,
    evaluate,
    names_in,
    parse,
)

quick = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a + b * 2", 8),
        ("a - b - 1", -2),
        ("12 / a / b", 2),
        ("-a^2", -4),
        ("a^b^2", 512),
        ("a**-1", 0.5),
        ("(1 − a) × .5e1", -5),
        ("log(exp(a)) + sqrt(9) + inv_logit(0)", 5.5),
    ],
)
def test_arithmetic_follows_the_usual_rules(text, value):
    assert evaluate(parse(text), {"a": 2.0, "b": 3.0}) == pytest.approx(value)


def test_keywords_of_python_and_stan_are_plain_names():
    assert names_in(parse("lambda * target + in * lambda")) == ["lambda", "target", "in"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "found the end"),
        ("(a", "brackets"),
        ("a)", "brackets"),
        ("2a", "before 'a'"),
        ("0,5 * a", "decimals"),
        ("g(1-D)", "write \\*"),
        ("print(a)", "none of the functions"),
        ("a; target += 1", "before ';'"),
        ("1e999", "too large"),
        ("(" * (MAX_DEPTH + 1) + "a" + ")" * (MAX_DEPTH + 1), "nested"),
        ("-" * (MAX_DEPTH + 1) + "a", "nested"),
        ("a+" * MAX_TOKENS + "a", "names, numbers and signs"),
        ("a" * (MAX_CHARACTERS + 1), "characters"),
    ],
    ids=lambda x: x[:20],
)
def test_a_mistake_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


def test_expressions_at_the_limits_work():
    assert parse("(" * MAX_DEPTH + "a" + ")" * MAX_DEPTH) == "a"
    assert evaluate(parse("+".join("a" * (MAX_TOKENS // 2))), {"a": 1}) == MAX_TOKENS // 2


@quick
@given(st.text(max_size=30) | st.lists(st.sampled_from([*"ab01.e+-*/^() ", "exp("])).map("".join))
def test_any_text_is_a_number_or_a_message(text):
    try:
        tree = parse(text)
    except ValueError as error:
        assert "expression" in str(error)
    else:
        assert np.isrealobj(evaluate(tree, dict.fromkeys(names_in(tree), -0.5)))


def written(tree):
    if not isinstance(tree, Call):
        return str(tree)
    inside = tree.operation.join(map(written, tree.arguments))
    return f"{tree.operation if tree.operation in FUNCTIONS else ''}({inside})"


trees = st.recursive(
    st.sampled_from(["a", "D_2", "e"]) | st.floats(0, 1e30).map(abs),
    lambda inner: (
        st.builds(Call, st.sampled_from("+-*/^"), st.tuples(inner, inner))
        | st.builds(Call, st.sampled_from(list(FUNCTIONS)), st.tuples(inner))
    ),
    max_leaves=8,
)


@quick
@given(trees)
def test_a_written_tree_parses_to_itself(tree):
    assert parse(written(tree)) == tree
