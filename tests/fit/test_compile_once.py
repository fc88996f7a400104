import time
from concurrent.futures import ThreadPoolExecutor

import cmdstanpy
import pytest

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit import cmdstan as engine


@pytest.fixture
def builds(tmp_path, monkeypatch, cmdstan):
    """The sources that reach a slow stand-in for the compiler, with the cache empty."""
    sources = []

    def compile_stan_file(file):
        sources.append(file.read_text())
        file.with_suffix("").write_text("half")
        time.sleep(0.2)
        if sources[-1] == "wrong":
            raise ValueError("no such type")
        file.with_suffix("").write_text("whole")
        return file.with_suffix("")

    monkeypatch.setattr(cmdstanpy, "compile_stan_file", compile_stan_file)
    monkeypatch.setattr(engine, "user_cache_path", lambda *_, **__: tmp_path)
    return sources


def executable(source):
    """Without the memo of one process, so that threads meet only at the file lock."""
    return engine.executable.__wrapped__(source).read_text()


def test_eight_at_once_compile_once(builds):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(executable, ["model {}"] * 8)) == ["whole"] * 8
    assert builds == ["model {}"]


def test_a_failed_build_leaves_no_program(builds, tmp_path):
    with pytest.raises(InputError, match="no such type"):
        executable("wrong")
    assert not list(tmp_path.glob("program*"))
