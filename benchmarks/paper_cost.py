"""What a dialog step with a fine-tuned BERT-base costs under the paper preset.

    python benchmarks/paper_cost.py DATA

The matrix products of one step are counted on torch's meta device, which computes nothing, in the
passes that a GPU would take. The batch is of official VisDial dialogs from the real samples, with
their own candidates. Each word is one piece; BERT's own tokenizer makes a few percent more.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from vda.data.batches import DialogBatches
from vda.data.dialogs import tokenize_dialogs
from vda.data.prepared import live_extras
from vda.data.tokenizer import build_tokenizer
from vda.datasets.dialogs import read_dialogs
from vda.extractors.store import Blind
from vda.models import dialog

from paper import SIZES, offered_to
from random_bert import BASE, save_random_bert

TRAINING_DIALOGS = 123_287
NOWHERE = torch.device("meta")


def step_flops(data: Path, name: str, negatives: int | None) -> float:
    """Forward and backward, with what is computed again. The regions' share is left out."""
    file = read_dialogs(data / "text-only/visdial/visdial_1.0_val.json")
    said = [text for one in file.dialogs for r in one.rounds for text in (one.caption, r.question)]
    tokenizer = build_tokenizer(said + file.answers, min_count=1, max_tokens=20)
    dialogs = tokenize_dialogs(file, [""] * len(file.dialogs), tokenizer, {}, {})
    with tempfile.TemporaryDirectory() as folder:
        bert = save_random_bert(Path(folder), tokenizer.get_vocab(), BASE)
        offered = offered_to(name, "dialog") | SIZES
        model = dialog.find(name, Path()).build(offered | {"text_encoder": bert, "region_width": 0})
        rows = np.arange(offered["batch_size"])
        batches = DialogBatches(rows, len(rows), dialogs, Blind(), live_extras(model), negatives)
    batch = batches.batch(rows, np.random.default_rng(0)).to(NOWHERE)
    with FlopCounterMode(display=False) as counter:
        model.to(NOWHERE).train().objective(batch, 0.5).total().backward()
    return counter.get_total_flops()


def steps() -> int:
    """Of one dialog model on all of VisDial, if it trains for all its epochs."""
    transfer = offered_to("vda", "dialog")
    dialogs = TRAINING_DIALOGS * (1 - transfer["held_out"])
    return transfer["epochs"] * math.ceil(dialogs / transfer["batch_size"])


def main(data: Path) -> None:
    for negatives in dict.fromkeys([99, offered_to("vda", "dialog")["negatives"]]):
        flops = step_flops(data, "vda", negatives)
        print(
            f"{negatives} negatives: {flops / 1e12:.1f} TFLOP a step, and "
            f"{flops * steps() / 1e18:.2f} EFLOP for {steps():,} steps"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
