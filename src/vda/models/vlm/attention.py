"""transformers' fused attention, less one shape that a GPU gets wrong in older versions of torch.

With a mask and a single head of keys, the memory-efficient kernel gives a block's only query the
mask of the first query (pytorch/pytorch#191937). torch 2.11 has the fault, and 2.14.1 does not.
"""

from contextlib import nullcontext
from typing import Any

from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.integrations.sdpa_attention import sdpa_attention_forward

QUERIES_IN_A_BLOCK = 32  # or a multiple of it


def attention(module: nn.Module, query: Tensor, key: Tensor, *others: Any, **named: Any) -> Any:
    """query (B, heads, T, D), and key (B, key heads, S, D)."""
    blocks, left = divmod(query.shape[2], QUERIES_IN_A_BLOCK)
    is_affected = key.shape[1] == 1 and blocks > 0 and left == 1
    with sdpa_kernel(SDPBackend.MATH) if is_affected else nullcontext():
        return sdpa_attention_forward(module, query, key, *others, **named)
