import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bmmtools_cli.cli.main import app
from bmmtools_cli.errors import InputError
from bmmtools_cli.models.registry import model_class, model_names
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.plan.document import parse_document
from bmmtools_cli.report.catalogue import manual_page


def output(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def test_the_manual_page_is_current():
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
    assert page == manual_page(), "run: python scripts/write_model_docs.py"


def test_the_list_names_every_model():
    assert set(model_names()) <= set(re.findall(r"^  (\w+)", output("models"), re.MULTILINE))


@pytest.mark.parametrize("name", model_names())
def test_a_page_shows_all_that_any_version_has(name):
    page, kind = output("models", name), model_class(name)
    expected = set(kind.model_fields)
    for model in (kind(**options) for options in kind.variants):
        expected |= {each.name for each in (*model.parameters(), *model.columns())}
    assert expected <= set(re.findall(r"^  (\S+)", page, re.MULTILINE))
    assert max(map(len, page.splitlines())) <= 100


def test_options_choose_the_version():
    assert "nt_distances  " not in output("models", "imm", "version=abc")
    plan = parse_document(output("init", "imm", "version=abc", "set_size=3")).validate(Plan)
    assert plan.model == {"name": "imm", "version": "abc", "set_size": 3}
    assert set(plan.truth) == {"kappa", "c", "a"}


@pytest.mark.parametrize("name", model_names())
def test_the_commented_sections_of_a_starter_plan_are_valid(name):
    head, _, tail = output("init", name).partition("# targets:")
    text = head + re.sub(r"^# ", "", f"# targets:{tail}", flags=re.MULTILINE)
    plan = parse_document(text).validate(Plan)
    assert plan.targets and plan.priors and plan.data


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["models", "mixture3"], "Did you mean 'mixture3p'"),
        (["init", "imm", "abc"], "OPTION=VALUE"),
        (["init", "imm", "versoin=abc"], "Did you mean 'version'"),
        (["init", "imm", "version=[abc"], "version: "),
    ],
)
def test_mistakes_name_their_remedy(words, message):
    with pytest.raises(InputError, match=message):
        output(*words)
