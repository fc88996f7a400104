import os
from pathlib import Path

import pytest

IN_CI = os.environ.get("CI", "").lower() == "true"
# The one thing that CI cannot install.
NO_DATA = "the published data sets are absent"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of published data sets, which are not ours to distribute."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"{NO_DATA} from {folder}")
    return folder


@pytest.fixture(scope="session")
def cmdstan():
    """The path of CmdStan."""
    import cmdstanpy

    try:
        return Path(cmdstanpy.cmdstan_path())
    except ValueError:
        pytest.skip("CmdStan is not installed")


def _fail_if_skipped_in_ci(report):
    if (
        IN_CI
        and report.skipped
        and not hasattr(report, "wasxfail")
        and NO_DATA not in report.longrepr[2]
    ):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped with CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
