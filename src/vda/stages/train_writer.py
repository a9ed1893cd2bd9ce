"""`vda train`: train a captioner or a translator."""

from vda.corpus.tokenizer import save_tokenizer
from vda.metrics.bleu import bleu
from vda.models.text import BLUEPRINT
from vda.regions.store import Blind
from vda.settings import writer_design
from vda.stages.fitting import fit
from vda.stages.pair_inputs import open_pairs, open_tokenizers
from vda.stages.runner import Work
from vda.training.devices import prepare
from vda.training.model_folder import Card
from vda.training.schedule import Schedule
from vda.training.writing import write


def run(work: Work) -> None:
    settings, run, (target, source) = work.settings.writing, work.run, open_tokenizers(work)
    device = prepare(**work.settings.runtime.machine, seed=run.seed)
    train, held_out = open_pairs(work, "train", settings.batch_size), open_pairs(work, "held_out")
    store = train.store or Blind()
    sizes = {
        "words": target.get_vocab_size(),
        "source_size": source.get_vocab_size() if source else store.width,
    }
    offered = settings.model_dump() | sizes | writer_design(run.model, run.task)
    model = BLUEPRINT.build(offered).to(device)
    fit(
        work,
        model,
        Card(run.model, BLUEPRINT.architecture(offered), store.extractor),
        target,
        train,
        lambda: bleu(write(model, held_out, target, 1, 0), held_out.pairs.references),
        Schedule.of(offered),
    )
    if source:
        save_tokenizer(source, work.out / "source_tokenizer.json")
