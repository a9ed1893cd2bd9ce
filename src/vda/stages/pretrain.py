"""Train a VQA model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vda.data.batches import QUESTIONS_AT_ONCE, QuestionBatches
from vda.data.questions import Questions
from vda.data.sources import Sources
from vda.data.split import Split
from vda.evaluation.answering import answer
from vda.evaluation.peeking import refuse_peeking
from vda.evaluation.probing import probes
from vda.extractors.resident import resident_if_it_fits
from vda.models.catalog import find
from vda.ops.devices import prepare
from vda.runs import Run
from vda.scoring.rules import Metric
from vda.settings.schema import Runtime
from vda.training.fit import Destination, fit, new_model, within_budget
from vda.training.precision import place
from vda.training.schedule import Schedule


def run(
    run: Run,
    own: Path,
    sources: Sources,
    split: Path,
    model: dict[str, Any],
    pretrain: dict[str, Any],
    metric: Metric,
    regions: dict[str, Any],
    runtime: Runtime,
    destination: Destination,
) -> None:
    blueprint, tokenizer = find(run.task, run.model, own), sources.tokenizer()
    questions, splits = Questions.load(sources.corpus / "questions"), Split.of_seed(split, run.seed)
    store = sources.regions(blueprint.kind)
    offered = model | pretrain | {"gamma": run.gamma, "words": tokenizer.get_vocab_size()}
    offered |= {"answers": len(splits.answers), "question_types": len({*questions.question_types})}
    offered["grid_weights"] = regions["weights"] if regions["extractor"] == "grid" else None

    device = prepare(runtime.device, runtime.threads, run.seed)
    network, card = new_model(blueprint, run.model, offered, store, sources.corpus)
    extras = sources.extras(place(network, device, runtime.precision), card.architecture)
    store, size = resident_if_it_fits(store, device), pretrain["batch_size"]
    rows, held = within_budget(network, splits.train, splits.held_out, questions.pictures, pretrain)
    train = QuestionBatches(rows, size, questions, splits, store, extras, pretrain["by_picture"])
    held_out = train.over(held, QUESTIONS_AT_ONCE)
    refuse_peeking(blueprint.own, network, train)

    def measure() -> dict[str, float]:
        found = probes(network, train, held_out) if network.has_core else {}
        if len(splits.shifted) and not network.is_slow:
            shifted = answer(network, train.over(splits.shifted, QUESTIONS_AT_ONCE), metric)
            found["shifted"] = shifted.scores["overall"] or 0.0
        return found

    fit(
        network,
        replace(card, answers=splits.answers),
        tokenizer,
        train,
        lambda: answer(network, held_out, metric).scores["overall"],
        Schedule.of(offered),
        destination,
        measure=measure,
    )
