import os
import subprocess
import sys
from pathlib import Path

import pytest

# Open MPI's settings for more ranks than cores, in a container.
SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PYTHONPATH": str(Path(__file__).parents[1]),
}


class Launch(subprocess.Popen):
    """Python with those arguments, on so many ranks."""

    def __init__(self, ranks, *arguments):
        command = ["mpiexec", "-n", ranks, sys.executable, *arguments]
        super().__init__(
            list(map(str, command)),
            env=os.environ | SETTINGS,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def output(self, fails=False):
        try:
            text = self.communicate(timeout=600)[0]
        finally:
            self.terminate()
        assert bool(self.returncode) == fails, text
        return text


@pytest.fixture(scope="session")
def launch():
    return Launch
