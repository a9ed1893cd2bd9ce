"""The entry point of `vda`. It imports little, since `vda.warm` may run the command instead."""

import gc
import os
import sys

from vda.errors import VdaError
from vda.handover import hand_over
from vda.progress import say


def main() -> None:
    if (status := hand_over()) is not None:
        sys.exit(status)
    # Otherwise torch.cuda.is_available() would start CUDA, before a job has chosen its GPUs.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    # Garbage collection over torch's and MLflow's modules would take a third of a short job's time.
    gc.set_threshold(200_000)
    try:
        from vda.commands import app

        app()
    except VdaError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:  # a full disk, or a folder that cannot be written
        say(f"error: {error}")
        sys.exit(1)
