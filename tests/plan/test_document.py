import contextlib
import json
import time
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field

from bmmtools_cli.errors import InputError, PlanError
from bmmtools_cli.plan.document import parse_document, read_document


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Line(Strict):
    value: float
    sd: float = Field(0, ge=0)


class Example(Strict):
    seed: int = 1
    engine: Literal["embedded", "cmdstan"] = "embedded"
    truth: dict[str, float | Line] = {}
    trials: int | list[int] = 1


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[1e-3, 1e3, 1.0e3, -.5, 010, \N{MINUS SIGN}2]", [0.001, 1000, 1000, -0.5, 10, -2]),
        ("[yes, no, on, y, none, 12:00:00]", ["yes", "no", "on", "y", "none", "12:00:00"]),
        ("[true, FALSE, null, ~, '1', 2026-01-01]", [True, False, None, None, "1", "2026-01-01"]),
        ("{on: 1, 2: 3, null: 4}", {"on": 1, "2": 3, "null": 4}),
        ("{kappa: normal(0, 1), b: t(3, 0, 1) }", {"kappa": "normal(0, 1)", "b": "t(3, 0, 1)"}),
        ("{kappa[6,patient]: {value: 4}}", {"kappa[6,patient]": {"value": 4}}),
        ("{kappa[2] ~ thetat: 0.3}", {"kappa[2] ~ thetat": 0.3}),
        ("[kappa[2], [k[4, 6]]]", ["kappa[2]", ["k[4, 6]"]]),
        ("[&x {a: 1, b: 2}, {<<: *x, b: 3}]", [{"a": 1, "b": 2}, {"a": 1, "b": 3}]),
    ],
)
def test_values_are_read_as_meant(text, value):
    assert parse_document(f"key: {text}").data == {"key": value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\n\nseed: 2", "line 3: 'seed' is already given on line 1"),
        ("truth:\n  k: {value: 0,5}", "line 2: '5' has no value. Write decimals with a point"),
        ("truth: {k:5}", "Put a space after the colon"),
        ("truth: {k: normal(0, 1}", "opens a bracket"),
        ("truth:\n\tk: 1", "line 2: .* not tabs"),
        ("trials: [1, 2\nseed: 1", "line 1: .* Close each bracket"),
        ("seed: 1\n---\nseed: 2", "line 2: .* one plan"),
        ("seed: !!python/name:os.getcwd ''", "no YAML tags"),
        ("seed: 1\n# \x07", "line 2: remove the control character"),
        ('seed: "\\U99999999"', "line 1: .* single quotes"),
        ("```yaml\nseed: 1\n```", "line 1: .* Remove the lines with"),
        ("# nothing", "is empty"),
        ("- a", "'key: value' lines"),
        ("sead: 1", "line 1: sead: unknown key 'sead'. Did you mean 'seed'"),
        ("truth:\n  k:\n    valeu: 1", r"^plan, line 3: .* Did you mean 'value'\?$"),
        ("truth:\n  k: {sd: 1}", "line 2: truth.k: add the missing key 'value'"),
        ("truth:\n  k:\n    value: 1\n    sd: -1", r"^plan, line 4: .* 0, but is -1\.$"),
        ("truth: {k: .nan}", "finite number"),
        ("trials:\n- 1\n- 2.5", "line 3: trials.1: expected a whole number, but found 2.5"),
        ("trials: 30, 100", r"square brackets: \[30, 100\]"),
        ("engine: cmdstn", "Did you mean 'cmdstan'"),
        ("trials: x\nseed: x", "line 1: trials.*\nplan, line 2: seed"),
    ],
)
def test_a_mistake_is_located(text, message):
    with pytest.raises(InputError, match=message):
        parse_document(text).validate(Example)


def test_errors_raised_later_are_located_too():
    document = parse_document("seed: 1\ntruth:\n  k: {valeu: 1}", "p.yaml")
    with pytest.raises(InputError, match=r"p\.yaml, line 3: truth\.k\.sd: no"), document.locating():
        raise PlanError(("truth", "k", "sd"), "no")
    with pytest.raises(InputError, match=r"line 3: .* mean 'value'"), document.locating():
        Example.model_validate(document.data)
    with pytest.raises(InputError, match=r"line 3: .* mean 'value'"):
        document.validate(Line, at=("truth", "k"))


def bomb(line):
    return "a0: &a0 {x: 1}\n" + "\n".join(
        f"a{n + 1}: &a{n + 1} " + line.format(", ".join([f"*a{n}"] * 9)) for n in range(12)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bomb("[{}]"), "more than 100,000 values"),
        (bomb("{{<<: [{}]}}"), "more than 100,000 values"),
        ("a: &a [*a]", "nested"),
        ("a: &a {<<: *a}", "nested"),
        ("a: " + "[" * 100_000, "nested"),
        ("a:\n" + "- " * 100_000, "nested"),
        ("#" * 1_000_001, "larger than 1 MB"),
    ],
    ids=range(7),
)
def test_limits_refuse_at_once(text, message):
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        parse_document(text)
    assert time.process_time() - start < 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "p.yaml").write_bytes("a:\r\n\xa0\xa0b: ü\r\n".encode(encoding))
    assert read_document(tmp_path / "p.yaml").data == {"a": {"b": "ü"}}


def test_unreadable_files(tmp_path):
    with pytest.raises(InputError, match="cannot read the plan"):
        read_document(tmp_path / "p.yaml")
    (tmp_path / "p.yaml").write_bytes("a: 1\n# ü".encode("cp1252"))
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        read_document(tmp_path / "p.yaml")


words = st.text("ab1 :,#[(", max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
)
PIECES = [*"[]{}(),:-#&*!|>?'\"\\%\n\t a1", ": ", "<<: ", "truth: ", "trials: ", "\n  ", "value"]


@settings(derandomize=True, deadline=None)
@given(values)
def test_json_is_read_as_json(value):
    assert parse_document(json.dumps({"key": value})).data == {"key": value}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=15).map("".join))
def test_any_text_gives_a_plan_or_a_message(text):
    with contextlib.suppress(InputError):
        assert isinstance(parse_document(text).validate(Example), Example)
