"""A run as a SLURM job array. Each job runs one shard; the cell files are the only state."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bmmtools_cli.errors import InputError
from bmmtools_cli.plan.cluster import Cluster
from bmmtools_cli.run.cells import RunOptions, needs_running
from bmmtools_cli.run.shards import Shard
from bmmtools_cli.run.study import Study, reopen_study


@dataclass(frozen=True)
class ShardJob:
    folder: Path
    shard: Shard
    options: RunOptions

    def __call__(self) -> int:
        """The number of the shard's cells that failed."""
        return reopen_study(self.folder).run(self.options, self.shard).n_failed

    def checkpoint(self) -> Any:
        """submitit requeues a job at its time limit only if it has this method."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def submit_study(
    study: Study, cluster: Cluster, options: RunOptions, executor: str = "slurm"
) -> list[Any]:
    """Queue jobs, if there is work, and return them. Their logs go to the run's `jobs` folder."""
    states = (study.folder.state(cell.stage, cell.key) for cell in study.schedule.cells)
    n_pending = sum(needs_running(state, options.retry_failed) for state in states)
    if not n_pending:
        return []
    n_jobs = min(cluster.jobs, math.ceil(n_pending / cluster.cpus))
    folder = study.folder.path.resolve()
    jobs = [ShardJob(folder, Shard(number + 1, n_jobs), options) for number in range(n_jobs)]
    return _submit(jobs, folder / "jobs", cluster, executor)


def _submit(jobs: list[ShardJob], logs: Path, cluster: Cluster, executor: str) -> list[Any]:
    try:
        import submitit
    except ImportError:
        raise InputError(
            "running on a cluster needs an extra: pip install 'bmmtools[cluster]'. "
            "Add --local to run on this machine."
        ) from None
    try:
        queue = submitit.AutoExecutor(
            logs, cluster=executor, slurm_max_num_timeout=cluster.requeues
        )
    except RuntimeError:
        raise InputError(
            "SLURM's commands are not on this machine. Add --local to run the plan here."
        ) from None
    queue.update_parameters(**_parameters(cluster, len(jobs)))
    try:
        return list(queue.submit_array(jobs))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(
            f"SLURM refused the jobs. Check the `cluster` settings.\n{error}"
        ) from None


def _parameters(cluster: Cluster, n_jobs: int) -> dict[str, Any]:
    parameters = {
        "name": "bmmtools",
        "timeout_min": cluster.minutes,
        "cpus_per_task": cluster.cpus,
        "slurm_mem": cluster.memory or f"{cluster.cpus}G",
        "slurm_partition": cluster.partition,
        "slurm_account": cluster.account,
        "slurm_qos": cluster.qos,
        "slurm_array_parallelism": n_jobs,
        # SLURM may signal up to a minute early, which must not fall before a short job's start.
        "slurm_signal_delay_s": min(90, 10 * cluster.minutes),
    }
    return {name: value for name, value in parameters.items() if value is not None}
