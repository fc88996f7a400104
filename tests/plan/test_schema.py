import json

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from bmmtools_cli.cli.main import app
from bmmtools_cli.models.registry import model_class, model_names
from bmmtools_cli.plan.document import parse_document, read_document
from bmmtools_cli.resources import PLANS_DIR


@pytest.fixture(scope="module")
def mistakes():
    schema = json.loads(CliRunner().invoke(app, "schema").stdout)
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    return lambda plan: [error.message for error in validator.iter_errors(plan)]


@pytest.mark.parametrize("path", sorted(PLANS_DIR.rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_passes(mistakes, path):
    assert mistakes(read_document(path).data) == []


@pytest.mark.parametrize("name", model_names())
def test_every_model_passes_with_its_options(mistakes, name):
    for options in json.loads(json.dumps(model_class(name).variants)):
        assert mistakes({"model": {"name": name, **options}}) == []


@pytest.mark.parametrize(
    "text",
    [
        "conditions: {size: [2, 4], group: null}",
        "covariates: {age: null}",
        "truth: {kappa: 8, thetat: {p_target: 0.7, sd: 'uniform(0, 1)'}, from: runs/pilot}",
        "fit: {shared: kappa, by: {thetat: size}}",
        "precision: {kappa: 1, thetat: [0.1, {width: 0.3, level: subject}]}",
        "data: {file: a.csv, columns: {id: subID, nt_features: [a, b]}}",
        "cluster: {time: 4h, memory: 2G}",
        "model: {name: mpt, eqn: trees.eqn}",
        "priors:",
    ],
)
def test_shorthands_pass(mistakes, text):
    assert mistakes(parse_document(text).data) == []


@pytest.mark.parametrize(
    "text",
    [
        "replicatons: 5",
        "replications: 0",
        "replications: many",
        "sampler: {engine: stan}",
        "truth: {kappa: {vaule: 8}}",
        "conditions: {size: {level: [2, 4]}}",
        "model: {name: mixture3p, setsize: 4}",
        "model: {name: imm, version: abd}",
        "targets: [{r_low: 80}]",
    ],
)
def test_mistakes_are_marked(mistakes, text):
    assert mistakes(parse_document(text).data)
