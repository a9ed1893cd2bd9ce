"""`vda evaluate dialog`: score a dialog model on the validation dialogs, clean and noisy."""

from dataclasses import replace
from typing import Any

import numpy as np

from vda.corpus.batches import DialogBatches
from vda.corpus.dialogs import NOT_KNOWN, Dialogs
from vda.corpus.noise import history_differs
from vda.corpus.questions import another_picture
from vda.files import save_json
from vda.formats.rounds import CONTEXT_FREE
from vda.metrics.attention import mean_gate, on_needed, share_on_needed
from vda.metrics.ranking import ndcg
from vda.metrics.vqa import commonest_share
from vda.models import dialog
from vda.stages.inputs import (
    DIALOGS_AT_ONCE,
    open_reader,
    open_regions,
    open_tokenizer,
    open_trained,
    refuse_peeking,
)
from vda.stages.plan import CORPUS, NOISE, OWN
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.ranking import MAIN, Ranked, Scored, Scorer, free_answers, ranked

EXAMPLES = 3


def run(work: Work) -> None:
    store, blueprint = open_regions(work), dialog.find(work.run.before_dense.model, OWN)
    model, card = open_trained(work, work.run, blueprint, store.extractor)
    dialogs, reader = Dialogs.load(CORPUS / "val_dialogs"), open_reader(model, card)
    rows = np.arange(len(dialogs.pictures))
    batches = DialogBatches(rows, DIALOGS_AT_ONCE, dialogs, store, reader)
    refuse_peeking(work.run, model, batches)  # a leak may open only in training
    scorer = Scorer(model, batches.candidates)

    def rank(version: Dialogs) -> dict[str, Ranked]:
        other = DialogBatches(rows, DIALOGS_AT_ONCE, version, store, reader)
        return ranked(scorer(other).scores, other)

    def mrr_under(noise: str) -> float | None:
        return rank(Dialogs.load(NOISE / noise))[MAIN].retrieval()["mrr"]

    scored, corrupted = scorer(batches), Dialogs.load(NOISE / "words/val_dialogs")
    clean, noisy = ranked(scored.scores, batches), rank(corrupted)
    blank = rank(dialogs.without_history())
    others = [*map(another_picture(dialogs.pictures).__getitem__, dialogs.pictures)]
    shuffled = rank(replace(dialogs, pictures=others)) if store.width else None
    needs_history, changed = dialogs.needs >= 0, history_differs(dialogs, corrupted)
    scores = {
        "clean": _scores(clean, dialogs)
        | {
            "mrr_no_history": blank[MAIN].retrieval()["mrr"],
            "r1_follow_ups": clean[MAIN].retrieval(needs_history)["r1"],
            "r1_follow_ups_no_history": blank[MAIN].retrieval(needs_history)["r1"],
            "mrr_context_free": clean[MAIN].retrieval(dialogs.needs == CONTEXT_FREE)["mrr"],
        }
        | _gates(scored.attention, dialogs)
        | {
            "mrr_shuffled_regions": shuffled[MAIN].retrieval()["mrr"] if shuffled else None,
            "commonest_answer": commonest_share(_firsts(clean[MAIN], dialogs)),
        },
        "noisy": _scores(noisy, dialogs)
        | {
            "mrr_changed": noisy[MAIN].retrieval(changed)["mrr"],
            "mrr_changed_when_clean": clean[MAIN].retrieval(changed)["mrr"],
            "mrr_foreign_turns": mrr_under("turns/val_dialogs"),
        },
    }
    curves = {
        kind: [(0, scores["clean"]["mrr"])]
        + [(n, mrr_under(f"{kind}/amount{n}")) for n in sorted(work.settings.noise.amounts)]
        for kind in work.settings.stages.noise
    }
    save_json(work.out / "scores.json", scores, indent=1)
    save_json(work.out / "noise.json", curves)
    save_json(work.out / "hardware.json", card.hardware)
    save_json(work.out / "shown.json", _shown(scored, clean[MAIN], batches), indent=1)
    floor = card.architecture.get("p_min", 0)
    by_round = _by_example(scored, clean[MAIN], noisy[MAIN], dialogs, floor)
    np.savez_compressed(work.out / "examples.npz", allow_pickle=False, **by_round)
    ranks = clean[MAIN].ranks[dialogs.asked].tolist()
    save_json(work.out / "ranks.json", dialogs.records(dialogs.asked, ranks=ranks))
    if model.writer:
        questions = [dialogs.texts[row] for row in dialogs.question[dialogs.asked]]
        answers = open_tokenizer().decode_batch(
            [[word for word in words if word] for words in free_answers(model, batches)]
        )
        records = dialogs.records(dialogs.asked, question=questions, answer=answers)
        save_json(work.out / "answers.json", records, indent=1)
    Tracker(work.plan).enter(work.run, scores=work.out)


def _scores(outputs: dict[str, Ranked], dialogs: Dialogs) -> dict[str, float | None]:
    main = outputs[MAIN]
    variants = {f"mrr_{name}": r.retrieval()["mrr"] for name, r in outputs.items() if name != MAIN}
    return (
        {"ndcg": ndcg(main.ranks[*dialogs.dense.T], dialogs.relevance)}
        | main.retrieval()
        | variants
    )


def _firsts(ranked: Ranked, dialogs: Dialogs) -> list[int]:
    """The sentence that is ranked first in each round that was asked."""
    return dialogs.options[(ranked.ranks == 1) & dialogs.asked[..., None]].tolist()


def _gates(attention: np.ndarray | None, dialogs: Dialogs) -> dict[str, float | None]:
    if attention is None:
        return {}
    gate, free = mean_gate(attention), dialogs.needs == CONTEXT_FREE
    values = {
        "gate_context_free": gate[free],
        "gate_context_free_round1": gate[:, 0][free[:, 0]],
        "gate_needed": on_needed(attention, dialogs.needs)[dialogs.needs >= 0],
    }
    return {name: 100 * float(v.mean()) if len(v) else None for name, v in values.items()}


def _by_example(
    scored: Scored, clean: Ranked, noisy: Ranked, dialogs: Dialogs, floor: float
) -> dict[str, np.ndarray]:
    """What the claims are decided on, for each round that was asked."""
    owner, round_ = np.indices(dialogs.needs.shape)
    unknown = (dialogs.needs == NOT_KNOWN).all()
    found = {
        "dialog": owner,
        "clean": 100 / clean.true_ranks,
        "noisy": 100 / noisy.true_ranks,
        "context_free": round_ == 0 if unknown else dialogs.needs == CONTEXT_FREE,
    }
    if scored.attention is not None:
        found["share"] = 100 * share_on_needed(scored.attention, dialogs.needs, floor)
    return {name: values[dialogs.asked] for name, values in found.items()}


def _shown(scored: Scored, clean: Ranked, batches: DialogBatches) -> list[dict[str, Any]]:
    """The first dialogs, whatever the model makes of them. One opens context-free, if any does."""
    dialogs, shown = batches.dialogs, []
    opening_free = np.flatnonzero(dialogs.needs[:, 0] == CONTEXT_FREE)[:1]
    for d in list(dict.fromkeys([*opening_free, *batches.rows[:EXAMPLES]]))[:EXAMPLES]:
        rounds, regions = dialogs.asked[d].sum(), batches.store.read(batches.picture[d : d + 1])
        best = clean.ranks[d, :rounds].argmin(axis=-1)
        example = {
            "picture": dialogs.pictures[d],
            "boxes": regions.boxes[regions.mask].tolist(),
            "caption": dialogs.texts[dialogs.caption[d]],
            "turns": [[dialogs.texts[row] for row in turn] for turn in dialogs.turns[d, :rounds]],
            "chosen": [dialogs.texts[dialogs.options[d, r, n]] for r, n in enumerate(best)],
            "needs": dialogs.needs[d, :rounds].tolist(),
        }
        if scored.attention is not None:
            example["attention"] = scored.attention[d, :rounds, :rounds].tolist()
        if scored.regions is not None:
            example["regions"] = scored.regions[d, :rounds, : len(example["boxes"])].tolist()
        shown.append(example)
    return shown
