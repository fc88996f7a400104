"""The manual's commands and links exist, and the examples of two pages run as they stand."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from bmmtools_cli.cli.main import app
from bmmtools_cli.report.registry import TABLES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

PLAN = """\
model: mixture2p
grid: {n_subjects: 4, n_trials: 30}
replications: 2
sampler: {chains: 2, draws: 200, min_ess: 50}
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The words after `bmmtools`, in blocks and in running text."""
    lines = re.findall(r"^(?:\$ )?bmmtools (.*)", "".join(blocks(page, r"\w+")), re.MULTILINE)
    inline = re.findall(r"`bmmtools ([^`]*)`", page.read_text())
    return [re.split(r" [#|>&]", line)[0].split() for line in lines + inline]


@each_page
def test_commands_and_their_options_exist(page):
    program = get_command(app)
    for words in commands(page):
        command = program if words[0].startswith("--") else program.commands[words[0]]
        known = {"--help", *(name for x in command.params for name in x.opts + x.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, words
    assert set(re.findall(r"--table ([a-z-]+)", page.read_text())) <= set(TABLES)


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_examples_of_running_and_of_python_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    Path("plan.yaml").write_text(PLAN)
    for line in "".join(blocks(ROOT / "docs/running.md", "sh")).splitlines():
        words = shlex.split(line.replace("$TASK_NUMBER", "1"), comments=True)
        assert CliRunner().invoke(app, words[1:], catch_exceptions=False).exit_code == 0, line
    Path("example.py").write_text(*blocks(ROOT / "docs/python.md", "python"))
    runpy.run_path("example.py", run_name="__main__")
    assert "thetat" in capsys.readouterr().out
