"""`vda evaluate writer`: score a captioner or a translator on its test side."""

from dataclasses import replace

from vda.files import save_json
from vda.metrics.bleu import bleu
from vda.models.text import BLUEPRINT
from vda.regions.store import Blind
from vda.stages.pair_inputs import open_pairs, open_tokenizers
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.devices import prepare
from vda.training.model_folder import load_model
from vda.training.writing import attended, perplexity, write

EXAMPLES = 4  # the first of the test side, whatever they show


def run(work: Work) -> None:
    device = prepare(**work.settings.runtime.machine)
    test, (target, source) = open_pairs(work, "test"), open_tokenizers(work)
    extractor = (test.store or Blind()).extractor
    model = load_model(work.run.model_folder, BLUEPRINT, extractor).to(device)

    written = write(model, test, target, **work.settings.decoding.model_dump())
    scores = {"bleu": bleu(written, test.pairs.references), "perplexity": perplexity(model, test)}
    save_json(work.out / "scores.json", scores, indent=1)
    results = zip(test.pairs.sources, written, test.pairs.references, strict=True)
    predictions = [{"source": s, "written": w, "references": r} for s, w, r in results]
    save_json(work.out / "predictions.json", predictions, indent=1)
    first = replace(test, rows=test.rows[:EXAMPLES], size=1)
    save_json(
        work.out / "attention.json", attended(model, first, written[:EXAMPLES], target, source)
    )
    Tracker(work.plan).enter(work.run, scores=work.out)
