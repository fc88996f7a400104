"""Kill real runs at random moments, resume them, and compare with a run that was left alone.

    python benchmarks/kills.py --kills 50

Also runs two of three shards and resumes as seven. The exit status is 1 if an estimate differs in
any bit, or if a process is left. POSIX only.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from bmmtools_cli import api
from bmmtools_cli.run_folder import open_run

PLAN = """\
seed: 2026
model: mixture2p
grid: {n_subjects: 5, n_trials: [20, 40]}
replications: 10
sampler: {chains: 2, draws: 300, min_ess: 100}
"""
VICTIMS = ("runner", "worker", "both")


def launch(*arguments: str) -> psutil.Popen:
    return psutil.Popen(
        [sys.executable, "-m", "bmmtools_cli", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=Path("log").open("a"),
    )


def complete(*arguments: str) -> None:
    if launch(*arguments).wait():
        sys.exit(f"bmmtools {' '.join(arguments)} failed:\n{Path('log').read_text()[-2000:]}")


def statuses(name: str) -> Counter[str]:
    folder = open_run(Path(name))
    return Counter(folder.state(cell["stage"], cell["key"]).status for cell in folder.cells)


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def watch(runner: psutil.Popen, cpu_seconds: float) -> tuple[list[psutil.Process], float, int]:
    """Until the runner and its workers have used this much CPU, which no other load distorts."""
    family: dict[psutil.Process, float] = {}
    memory = 0
    while sum(family.values()) < cpu_seconds and runner.poll() is None:
        time.sleep(0.02)
        with suppress(psutil.NoSuchProcess):
            # Looking for children reads every process on the machine.
            fresh = runner.children() if len(family) < 3 and random.random() < 0.2 else []
            for process in {runner, *family, *fresh}:
                family[process] = sum(process.cpu_times()[:2])
                memory = max(memory, process.memory_info().rss * (process != runner))
    return list(family), sum(family.values()), memory


def kill(runner: psutil.Popen, victim: str) -> bool:
    """Whether there was someone to kill. Returns once no process of the run is left."""
    try:
        family = runner.children()
        workers = [each for each in family if "spawn_main" in " ".join(each.cmdline())]
    except psutil.NoSuchProcess:
        return False
    targets = {"runner": [runner], "worker": workers, "both": [runner, *workers]}[victim]
    hit = runner.poll() is None and (victim == "runner" or bool(workers))
    for process in targets if hit else [runner]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    if runner.wait() > 0:
        sys.exit(f"the runner did not survive its worker:\n{Path('log').read_text()[-2000:]}")
    deadline = time.monotonic() + 30
    while any(map(alive, family)):
        if time.monotonic() > deadline:
            sys.exit(f"processes were left after a kill of {victim}: {family}")
        time.sleep(0.05)
    return hit


def compare(name: str) -> None:
    estimates, expected = (
        api.summarize(each, "estimates", scale="link") for each in (name, "calm")
    )
    if not estimates.equals(expected):
        sys.exit(f"{name} differs from the undisturbed run")


def kills(count: int, span: float, rng: random.Random) -> None:
    done, n_runs = Counter[str](), 1
    while done.total() < count:
        name, victim = f"run-{n_runs}", VICTIMS[done.total() % len(VICTIMS)]
        started = Path(name, "plan.yaml").exists()
        command = ["resume", name] if started else ["run", "plan.yaml", "--out", name]
        runner = launch(*command, "--workers", "1")
        watch(runner, rng.uniform(0, span))
        done[victim] += kill(runner, victim)
        if runner.returncode == 0:
            complete("resume", name)
            compare(name)
            n_runs += 1
        elif started and statuses(name).keys() - {"done", "missing"}:
            sys.exit(f"a kill of {victim} left {statuses(name)}")
    name = f"run-{n_runs}"
    if Path(name).exists():
        complete("run", "plan.yaml", "--out", name)
        compare(name)
    n_runs = len(list(Path().glob("run-*")))
    print(f"{count} kills {dict(done)} in {n_runs} runs: the same estimates, bit for bit.")


def shards() -> None:
    for number in (1, 3):
        complete("run", "plan.yaml", "--out", "shards", "--shard", f"{number}/3", "--workers", "1")
    before = dict(statuses("shards"))
    for number in range(1, 8):
        complete("resume", "shards", "--shard", f"{number}/7", "--workers", "1")
    compare("shards")
    print(f"Shards 1 and 3 of 3 {before}, resumed as 7: the same estimates, bit for bit.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.mkdir("temp")
        os.environ["TMPDIR"] = str(Path("temp").resolve())
        Path("plan.yaml").write_text(PLAN)
        calm = launch("run", "plan.yaml", "--out", "calm", "--workers", "1")
        _, seconds, memory = watch(calm, float("inf"))
        print(f"Undisturbed: {seconds:.1f} CPU seconds, a worker of {memory / 1e6:.0f} MB.")
        kills(arguments.kills, 0.9 * seconds, random.Random(arguments.seed))
        shards()
        print(f"Temporary folders that nobody lived to remove: {len(os.listdir('temp'))}.")


if __name__ == "__main__":
    main()
