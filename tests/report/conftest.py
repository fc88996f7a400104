import json

import polars as pl
import pytest
from typer.testing import CliRunner

from bmmtools_cli.cli.main import app
from tests.report.synthetic_runs import make_run


@pytest.fixture(scope="session")
def bmmtools():
    """Runs a command. Bad input surfaces as the InputError that `main` would print."""
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def as_frame(bmmtools):
    def run(*words):
        text = bmmtools(*words, "--format", "json").stdout
        return pl.DataFrame(json.loads(text), infer_schema_length=None)

    return run


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    grid = {"n_subjects": [20, 50], "n_trials": [30, 200]}
    plan = {"targets": [{"r_low": 0.8}], "precision": {"kappa": 2.0}}
    return make_run(tmp_path_factory.mktemp("runs") / "study[1]", grid, 8, **plan)
