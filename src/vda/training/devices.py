"""Where the work runs, and making it repeatable there."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain

import torch

from vda.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h

_precision: dict[str, torch.dtype] = {}  # by kind of device; the process has one, as of threads


def prepare(device: str, threads: int, precision: str = "float32", seed: int = 0) -> torch.device:
    """Fix all that decides a result on one machine. `device` and `precision` may be "auto"."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "params.yaml: runtime.device is cuda, but there is no GPU. Set it to auto."
        )
    on_gpu = device != "cpu" and torch.cuda.is_available()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # repeatable matrix products
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.set_deterministic_debug_mode("warn")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.manual_seed(seed)
    _keep_freed_memory()
    chosen = torch.device("cuda" if on_gpu else "cpu")
    _precision[chosen.type] = (
        fastest_dtype(chosen) if precision == "auto" else getattr(torch, precision)
    )
    return chosen


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """Within it, matrix products take the precision that `prepare` chose. Weights stay float32."""
    dtype = _precision.get(device.type, torch.float32)
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


def _keep_freed_memory() -> None:
    """glibc would hand each step's tensors back, and the next step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**30)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@contextmanager
def predicting(model: torch.nn.Module) -> Iterator[torch.device]:
    """No gradients, the chosen precision, and the model's device."""
    # In inference mode, autocast would convert a weight again at each use.
    with torch.no_grad(), mixed_precision(device := device_of(model)):
        yield device


def device_of(model: torch.nn.Module) -> torch.device:
    return next(chain(model.parameters(), model.buffers())).device
