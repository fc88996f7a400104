import pytest

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.registry import model_names
from bmmtools_cli.plan.yaml_reader import load_yaml
from bmmtools_cli.report.verdicts import judge_run
from tests.stages.in_process import cells_of, run_here


@pytest.mark.parametrize("name", model_names())
def test_every_model_has_a_full_plan(bmmtools, tmp_path, name):
    plan = load_yaml(bmmtools("init", name, "--full").stdout)[0] | {"replications": 1}
    stages = {cell.stage for cell in cells_of(tmp_path, **plan)}
    assert stages == {"prior_check", "posterior_check", "cross_check", "sbc", "recovery"}


def test_a_small_validation_passes_its_check(bmmtools, tmp_path):
    plan = load_yaml(bmmtools("init", "sdt_mafc", "--full").stdout)[0]
    plan |= {"grid": {"n_subjects": 8, "n_trials": 100}, "replications": 20}
    plan["sbc"] |= {"simulations": 12, "n_subjects": 4}
    plan["prior_check"] |= {"draws": 100}
    plan["sampler"] = {"chains": 2, "draws": 300, "min_ess": 100, "max_rhat": 1.05}
    del plan["posterior_check"], plan["cross_check"]
    folder = run_here(tmp_path, **plan)
    result = bmmtools("report", folder.path, "--check")
    assert result.exit_code == 0 and "Verdict: validated." in result.stdout
    folder.manifest["settings"]["smoke"] = True
    assert judge_run(folder).headline == "incomplete"


def test_a_reason_needs_a_prior(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'kappa'"):
        cells_of(tmp_path, model="mixture2p", sbc={}, validation={"reasons": {"kapa": "why"}})
