"""Tell the tasks that `srun` started from a script that only runs inside an allocation.

Lightning takes Slurm's variables to mean the first. But `sbatch` sets them too, and starts one process.
"""

import os

from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)


class _Tasks(SLURMEnvironment):
    """A task for each device, however they were asked for."""

    @staticmethod
    def _validate_srun_variables() -> None:
        """Lightning would refuse `--ntasks` without `--ntasks-per-node`."""

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        nodes = int(os.environ.get("SLURM_STEP_NUM_NODES", os.environ.get("SLURM_NNODES", num_nodes)))
        uneven = "," in os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")
        if (self.world_size(), nodes) != (num_devices * num_nodes, num_nodes) or uneven:
            raise ValueError(
                f"srun started {self.world_size()} tasks on {nodes} nodes, but devices={num_devices} and "
                f"num_nodes={num_nodes} need srun --nodes={num_nodes} --ntasks-per-node={num_devices}"
            )


def cluster_environment(alone: bool) -> ClusterEnvironment | None:
    """None where Lightning's own choice is right. A trainer that is `alone` has one device, and joins no other task."""
    if not SLURMEnvironment.detect() or TorchElasticEnvironment.detect():
        return None
    in_a_step = any(name in os.environ for name in ("SLURM_STEP_ID", "SLURM_STEPID", "SLURM_STEP_NUM_TASKS"))
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", os.environ["SLURM_NTASKS"])) if in_a_step else 1
    return _Tasks(auto_requeue=False) if tasks > 1 and not alone else LightningEnvironment()
