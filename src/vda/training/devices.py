"""Where the work runs, and making it repeatable there."""

import os
from itertools import chain

import torch

from vda.errors import InputError


def prepare(device: str, threads: int, seed: int = 0) -> torch.device:
    """Fix all that decides a result on one machine. `device` may be "auto"."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "params.yaml: runtime.device is cuda, but there is no GPU. Set it to auto."
        )
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # repeatable matrix products
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.set_deterministic_debug_mode("warn")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.manual_seed(seed)
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def inference_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def device_of(model: torch.nn.Module) -> torch.device:
    return next(chain(model.parameters(), model.buffers())).device
