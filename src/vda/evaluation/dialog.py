"""All that is measured of a dialog model, with a clean and a noisy history, and its files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from vda.data.batches import DialogBatches
from vda.data.dialogs import NOT_KNOWN, Dialogs
from vda.data.noise import history_differs
from vda.data.questions import another_picture
from vda.datasets.rounds import CONTEXT_FREE
from vda.evaluation.outcomes import SHOWN, Outcomes, heaviest
from vda.evaluation.ranking import MAIN, Ranked, Scored, Scorer, free_answers, ranked
from vda.files import save_json
from vda.metrics.attention import mean_gate, on_needed, share_on_needed
from vda.metrics.ranking import ndcg
from vda.metrics.vqa import commonest_share
from vda.nn import DialogModel

EXAMPLES = 3


def evaluate_dialog(
    model: DialogModel,
    batches: DialogBatches,
    tokenizer: Tokenizer,
    noise: Path,
    kinds: Sequence[str],
    amounts: Sequence[int],
    folder: Path,
    resume: Path,
) -> None:
    """`noise` holds the same dialogs with each of the `kinds` of noise, in each amount.

    A slow model runs three passes: clean, noisy, and with another picture.
    """
    dialogs = batches.dialogs
    scorer = Scorer(model, batches.candidates)

    def rank(version: Dialogs, name: str) -> dict[str, Ranked]:
        other = replace(batches, dialogs=version)
        return ranked(scorer(other, resume / name).scores, other)

    def with_noise(name: str) -> Dialogs:
        return Dialogs.load(noise / name).first(len(dialogs.pictures))

    def mrr_under(name: str) -> float | None:
        return rank(with_noise(name), name)[MAIN].retrieval()["mrr"]

    scored, corrupted = scorer(batches, resume / "clean"), with_noise("words/val_dialogs")
    clean, noisy = ranked(scored.scores, batches), rank(corrupted, "noisy")
    blank = None if model.is_slow else rank(dialogs.without_history(), "blank")[MAIN]
    others = [*map(another_picture(dialogs.pictures).__getitem__, dialogs.pictures)]
    shuffled = rank(replace(dialogs, pictures=others), "other") if batches.pictures.matter else None
    needs_history, changed = dialogs.needs >= 0, history_differs(dialogs, corrupted)
    label = {"pretrained": 1} if model.has_outside_data else {}
    scores = {
        "clean": _scores(clean, dialogs)
        | {
            "mrr_no_history": blank.retrieval()["mrr"] if blank else None,
            "r1_follow_ups": clean[MAIN].retrieval(needs_history)["r1"],
            "r1_follow_ups_no_history": blank.retrieval(needs_history)["r1"] if blank else None,
            "mrr_context_free": clean[MAIN].retrieval(dialogs.needs == CONTEXT_FREE)["mrr"],
        }
        | _gates(scored.attention, dialogs)
        | {
            "mrr_shuffled_regions": shuffled[MAIN].retrieval()["mrr"] if shuffled else None,
            "commonest_answer": commonest_share(_firsts(clean[MAIN], dialogs)),
        }
        | label,
        "noisy": _scores(noisy, dialogs)
        | {
            "mrr_changed": noisy[MAIN].retrieval(changed)["mrr"],
            "mrr_changed_when_clean": clean[MAIN].retrieval(changed)["mrr"],
            "mrr_foreign_turns": None if model.is_slow else mrr_under("turns/val_dialogs"),
        }
        | label,
    }
    curves = {
        kind: [(0, scores["clean"]["mrr"])]
        + [(n, mrr_under(f"{kind}/amount{n}")) for n in sorted(amounts)]
        for kind in ([] if model.is_slow else kinds)
    }
    save_json(folder / "scores.json", scores, indent=1)
    save_json(folder / "noise.json", curves)
    save_json(folder / "shown.json", _shown(scored, clean[MAIN], batches), indent=1)
    by_round = _by_example(scored, clean[MAIN], noisy[MAIN], dialogs, model.attention_floor)
    np.savez_compressed(folder / "examples.npz", allow_pickle=False, **by_round)
    replace(_outcomes(scored, clean[MAIN], batches), pretrained=model.has_outside_data).save(
        folder / "outcomes"
    )
    ranks = clean[MAIN].ranks[dialogs.asked].tolist()
    save_json(folder / "ranks.json", dialogs.records(dialogs.asked, ranks=ranks))
    if model.generative:
        questions = [dialogs.texts[row] for row in dialogs.question[dialogs.asked]]
        answers = tokenizer.decode_batch(
            [[word for word in words if word] for words in free_answers(model, batches)]
        )
        records = dialogs.records(dialogs.asked, question=questions, answer=answers)
        save_json(folder / "answers.json", records, indent=1)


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


def _outcomes(scored: Scored, clean: Ranked, batches: DialogBatches) -> Outcomes:
    dialogs = batches.dialogs
    owners, rounds = np.nonzero(dialogs.asked)
    shown, boxes = (owners[:SHOWN], rounds[:SHOWN]), None
    if scored.regions is not None and batches.store.width:
        boxes = heaviest(batches.pictures.boxes(shown[0]), scored.regions[shown])
    answers = [dialogs.texts[row] for row in _firsts(clean, dialogs)[:SHOWN]]
    turns = None if scored.attention is None else scored.attention[shown].astype(np.float16)
    return Outcomes(owners, owners, 100 / clean.true_ranks[dialogs.asked], answers, boxes, turns)


def _shown(scored: Scored, clean: Ranked, batches: DialogBatches) -> list[dict[str, Any]]:
    """The first dialogs, whatever the model makes of them. One opens context-free, if any does."""
    dialogs, shown = batches.dialogs, []
    begins_free = np.flatnonzero(dialogs.needs[:, 0] == CONTEXT_FREE)[:1]
    for d in list(dict.fromkeys([*begins_free, *batches.rows[:EXAMPLES]]))[:EXAMPLES]:
        rounds, regions = dialogs.asked[d].sum(), batches.pictures.regions(np.array([d]))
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
