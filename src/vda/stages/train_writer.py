"""Train a captioner or a translator."""

from pathlib import Path
from typing import Any

from vda.data.pairs import PairBatches, load_tokenizers
from vda.data.tokenizer import save_tokenizer
from vda.evaluation.writing import write
from vda.extractors.store import Blind, RegionStore
from vda.metrics.bleu import bleu
from vda.models.text import BLUEPRINT
from vda.ops.devices import prepare
from vda.runs import Run
from vda.settings.schema import Runtime, Writing
from vda.training.fit import Destination, fit
from vda.training.model_folder import Card
from vda.training.schedule import Schedule


def run(
    run: Run,
    pairs: Path,
    store_files: list[Path],
    writing: Writing,
    design: dict[str, Any],
    runtime: Runtime,
    destination: Destination,
) -> None:
    target, source = load_tokenizers(pairs)
    store = Blind() if source else RegionStore(store_files)
    train = PairBatches.load(pairs / "train", None if source else store, writing.batch_size)
    held_out = PairBatches.load(pairs / "held_out", train.store)
    offered = writing.model_dump() | design | {"words": target.get_vocab_size()}
    offered["source_size"] = source.get_vocab_size() if source else store.width

    device = prepare(runtime.device, runtime.threads, run.seed)
    model = BLUEPRINT.build(offered).to(device)
    fit(
        model,
        Card(run.model, BLUEPRINT.architecture(offered), store.extractor),
        target,
        train,
        lambda: bleu(write(model, held_out, target, 1, 0), held_out.pairs.references),
        Schedule.of(offered),
        destination,
    )
    if source:
        save_tokenizer(source, destination.folder / "source_tokenizer.json")
