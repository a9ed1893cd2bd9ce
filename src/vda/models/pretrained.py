"""Pretrained text encoders from Hugging Face, fine-tuned or frozen."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from vda.errors import InputError
from vda.network import reach_hub
from vda.nn.batches import Text
from vda.ops.attention import pool
from vda.ops.host_copies import send
from vda.ops.passes import PassSize, passes

NO_PIECE = -1  # since 0 is a real piece in some vocabularies
MAX_PIECES = 64
TOKENIZED_AT_ONCE = 256  # sentences
ENCODED_AT_ONCE = PassSize(sentences_on_a_cpu=256, sentences_on_a_gpu=2048, tokens=8192)
KEPT_AT_MOST = 12_288  # pieces; with more, the backward pass computes their activations again
PROBE = "Isn't the Café's 2nd DOG red?"  # shows a tokenizer's case, accents and special pieces
UNSHAPED = ("model_type", "hidden_act", "num_attention_heads")  # not visible in the weights


def from_hub(part: str, name: str, **options: Any) -> Any:
    """Load `part` (AutoConfig, AutoTokenizer or AutoModel) from a hub name or a folder."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    reach_hub(name)
    try:
        return getattr(transformers, part).from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The text encoder {name!r} could not be loaded ({str(error).splitlines()[0]}). Check "
            "the network, or set model.text_encoder to a Hugging Face name or a folder."
        ) from None


@cache
def _tokenizer(name: str) -> Any:
    return from_hub("AutoTokenizer", name)


def word_pieces(name: str, texts: Sequence[str]) -> np.ndarray:
    """Token ids, (len(texts), MAX_PIECES), padded at the end. An empty text has none."""
    tokenizer = _tokenizer(name)
    pieces = np.full((len(texts), MAX_PIECES), NO_PIECE, np.int32)
    for start in range(0, len(texts), TOKENIZED_AT_ONCE):
        chunk = list(texts[start : start + TOKENIZED_AT_ONCE])
        found = tokenizer(chunk, truncation=True, max_length=MAX_PIECES).input_ids
        for row, (text, ids) in enumerate(zip(chunk, found, strict=True), start):
            if text:
                pieces[row, : len(ids)] = ids
    return pieces


class Backbone(nn.Module):
    """The mean of a transformer's last states over a sentence."""

    is_pretrained = True  # so it has its own learning rate

    def __init__(self, name: str) -> None:
        super().__init__()
        # By default, transformers would fetch kernels from the hub once the model is on a GPU.
        self.transformer = from_hub(
            "AutoModel", name, use_safetensors=True, use_kernels=False, dtype=torch.float32
        )

    def forward(self, pieces: Tensor) -> Tensor:
        """(..., T) -> (..., E). Each distinct sentence runs once, batched by length.

        The pieces are best left on the host, where they are sorted.
        """
        distinct, row = pieces.flatten(0, -2).unique(dim=0, return_inverse=True)
        lengths, device = (distinct != NO_PIECE).sum(dim=-1), self.transformer.device
        groups = passes(lengths, ENCODED_AT_ONCE, device)
        # They are sent here, since `checkpoint` restores the random state of those devices alone
        # that its arguments are on. Otherwise the backward pass would draw other dropout masks.
        parts = [
            send(distinct[rows, : max(1, int(lengths[rows].max()))].long(), device)
            for rows in groups
        ]
        # A dialog batch has up to 32,000 candidates. No GPU could keep all their activations.
        recompute = torch.is_grad_enabled() and sum(map(torch.numel, parts)) > KEPT_AT_MOST
        encode = partial(checkpoint, self._mean_state, use_reentrant=False)
        vectors = torch.cat([(encode if recompute else self._mean_state)(part) for part in parts])
        place = send(torch.cat(groups).argsort()[row], device)
        return vectors.index_select(0, place).unflatten(0, pieces.shape[:-1])

    def _mean_state(self, pieces: Tensor) -> Tensor:
        mask = seen = pieces != NO_PIECE
        if self.transformer.config._attn_implementation == "sdpa":
            seen = mask[:, None, None]  # taken as it is; a flat one would be read on the host
        states = self.transformer(pieces.clamp(min=0), attention_mask=seen).last_hidden_state
        return pool(mask / mask.sum(dim=-1, keepdim=True).clamp(min=1), states)


class PretrainedText:
    """Prepares sentences for a `PretrainedEncoder`. It is not a module, so it is not saved."""

    def __init__(self, name: str, fine_tuned: bool) -> None:
        self.name, self.fine_tuned = name, fine_tuned
        self._config = from_hub("AutoConfig", name)
        self.size: int = self._config.hidden_size

    def __call__(self, sentences: Sequence[str], device: torch.device) -> Tensor:
        """Word pieces for an encoder that is fine-tuned. For a frozen one, its vectors, (N, E)."""
        pieces = torch.from_numpy(word_pieces(self.name, sentences))
        return pieces if self.fine_tuned else self._frozen.to(device)(pieces).half()

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the loaded encoder and not of its files, so saving it again has no effect.

        The weights are left out for a fine-tuned model, which stores them itself.
        """
        tokenizer = from_hub("AutoTokenizer", self.name)
        facts = [sorted(tokenizer.get_vocab().items()), tokenizer(PROBE).input_ids]
        facts += [getattr(self._config, key, None) for key in UNSHAPED]
        digest = hashlib.sha256(json.dumps(facts).encode())
        for key, weights in [] if self.fine_tuned else sorted(self._frozen.state_dict().items()):
            if ".pooler." not in key:  # never used, and random where the files lack it
                digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:32]

    @cached_property
    def _frozen(self) -> Backbone:
        with torch.random.fork_rng(devices=[]):
            return Backbone(self.name).eval()


class PretrainedEncoder(nn.Module):
    """A small head on pretrained sentence vectors. It reads `sentences` of them side by side.

    With a backbone, `text.prepared` holds word pieces. Without, it holds the frozen vectors.
    """

    def __init__(self, backbone: Backbone | None, size: int, width: int, sentences: int) -> None:
        super().__init__()
        self.backbone, self.norm = backbone, nn.LayerNorm(size)
        self.head = nn.Sequential(
            nn.Linear(sentences * size, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            nn.Tanh(),
        )

    def forward(self, text: Text) -> Tensor:
        """(..., T) -> (..., D)."""
        assert text.prepared is not None, "the batches were made for a recurrent encoder"
        vectors = self.backbone(text.host.prepared) if self.backbone else text.prepared.float()
        return self.head(self.norm(vectors).flatten(text.tokens.ndim - 1))
