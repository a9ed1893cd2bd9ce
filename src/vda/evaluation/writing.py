"""Running a translator or a captioner over its sources."""

import math
from typing import Any

import torch
from tokenizers import Tokenizer

from vda.data.pairs import PairBatches
from vda.models.text.writer import Writer
from vda.nn import Regions, Text
from vda.ops.devices import device_of
from vda.progress import track


@torch.inference_mode()
def write(
    model: Writer, batches: PairBatches, tokenizer: Tokenizer, beam: int, length_penalty: float
) -> list[str]:
    longest, written = batches.pairs.target_tokens.shape[1], []
    for batch in track(batches, "write", len(batches)):
        source = model.source(batch.to(device_of(model)).source)
        text = model.language.write(
            source, beam=beam, max_tokens=longest, length_penalty=length_penalty
        )
        written += tokenizer.decode_batch(text.tokens.tolist())
    return written


@torch.inference_mode()
def perplexity(model: Writer, batches: PairBatches) -> float:
    """The perplexity per token of the first references."""
    cost, tokens = 0.0, 0
    for batch in batches:
        batch = batch.to(device_of(model))
        cost += float(model.language(model.source(batch.source), batch.target).cost.sum())
        tokens += int((batch.target.lengths + 1).sum())
    return math.exp(cost / tokens)


@torch.inference_mode()
def attended(
    model: Writer,
    batches: PairBatches,
    written: list[str],
    target: Tokenizer,
    source: Tokenizer | None,
) -> list[dict[str, Any]]:
    """The attention for each generated token. Each of the `batches` holds one source."""
    found = []
    for row, batch, sentence in zip(batches.rows, batches, written, strict=True):
        batch, tokens = batch.to(device_of(model)), target.encode(sentence)
        text = Text(batch.target.tokens.new_tensor([tokens.ids]))
        read = model.source(batch.source)
        attention = model.language(read, text).attention[0, :-1, read.mask[0]]
        example = {"tokens": tokens.tokens, "attention": attention.tolist()}
        origin = batches.pairs.sources[row]
        if isinstance(batch.source, Regions):
            example |= {"picture": origin, "boxes": batch.source.boxes[read.mask].tolist()}
        elif source:
            example |= {"source": source.encode(origin).tokens}
        found.append(example)
    return found
