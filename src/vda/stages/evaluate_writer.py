"""Score a captioner or a translator by BLEU."""

from dataclasses import replace
from pathlib import Path

from vda.data.pairs import PairBatches, load_tokenizers
from vda.evaluation.writing import attended, perplexity, write
from vda.extractors.store import Blind, RegionStore
from vda.files import save_json
from vda.metrics.bleu import bleu
from vda.models.text import BLUEPRINT
from vda.ops.devices import prepare
from vda.settings.schema import Decoding, Runtime
from vda.training.model_folder import load_model

EXAMPLES = 4  # the first examples of the test set, whatever they show


def run(
    out: Path,
    pairs: Path,
    store_files: list[Path],
    trained: Path,
    decoding: Decoding,
    runtime: Runtime,
) -> None:
    device, (target, source) = prepare(runtime.device, runtime.threads), load_tokenizers(pairs)
    test = PairBatches.load(pairs / "test", None if source else RegionStore(store_files))
    model = load_model(trained, BLUEPRINT, (test.store or Blind()).extractor).to(device)

    written = write(model, test, target, **decoding.model_dump())
    scores = {"bleu": bleu(written, test.pairs.references), "perplexity": perplexity(model, test)}
    save_json(out / "scores.json", scores, indent=1)
    results = zip(test.pairs.sources, written, test.pairs.references, strict=True)
    predictions = [{"source": s, "written": w, "references": r} for s, w, r in results]
    save_json(out / "predictions.json", predictions, indent=1)
    first = replace(test, rows=test.rows[:EXAMPLES], size=1)
    save_json(out / "attention.json", attended(model, first, written[:EXAMPLES], target, source))
