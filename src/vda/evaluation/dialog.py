"""Evaluating a dialog model with a clean and a noisy history, and saving the results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from vda.data.batches import DialogBatches
from vda.data.dialogs import NOT_KNOWN, REPORTED, Dialogs
from vda.data.questions import another_picture
from vda.datasets.rounds import CONTEXT_FREE
from vda.evaluation.histories import Histories, Pass
from vda.evaluation.history_scores import Versions, at_the_pronouns, under_each_history
from vda.evaluation.outcomes import SHOWN, Outcomes, heaviest
from vda.evaluation.ranking import MAIN, Ranked, Scored, free_answers
from vda.evaluation.samples import of_rounds, save_samples
from vda.files import save_json
from vda.metrics.attention import (
    mean_gate,
    on_needed,
    share_of_all,
    share_on_marked,
    share_on_needed,
)
from vda.metrics.vqa import commonest_share
from vda.nn import DialogModel

EXAMPLES = 3


def evaluate_dialog(
    model: DialogModel,
    batches: DialogBatches,
    tokenizer: Tokenizer,
    versions: Versions,
    amounts: Sequence[int],
    levels: Sequence[int],
    folder: Path,
    resume: Path,
    *,
    is_a_row: bool,
) -> dict[str, dict[str, float | None]]:
    """Return the model's rows of Tables 2 and 3. A slow model runs only their three passes.

    A control has no row there, so it skips the passes for the companion tables of Table 3.
    """
    dialogs, noise, histories = batches.dialogs, versions.noise, Histories(model, batches, resume)
    clean = histories.of(dialogs, "clean", variants=True)
    noisy = histories.stored(noise / "words" / REPORTED, "noisy", variants=True)
    passes = {"true": clean, "words": noisy}
    if not model.is_slow:
        passes["foreign"] = histories.stored(noise / "turns" / REPORTED)
    other = None
    if batches.pictures.matter:
        swapped = [*map(another_picture(dialogs.pictures).__getitem__, dialogs.pictures)]
        other = histories.of(replace(dialogs, pictures=swapped), "other")
    table_rows = _table_rows(model, histories, passes, other)
    samples = of_rounds(clean.main.ranks, dialogs)
    if other:
        samples["mrr_shuffled_regions"] = samples["mrr"]._replace(values=other.by_round)
    save_samples(folder, samples, "_clean")
    save_samples(folder, of_rounds(noisy.main.ranks, dialogs), "_noisy")
    curves = {
        kind: [(0, clean.mrr)]
        + [(n, histories.stored(noise / kind / f"amount{n}").mrr) for n in sorted(amounts)]
        for kind in ([] if model.is_slow else ["words", "turns"])
    }
    save_json(folder / "noise.json", curves)

    by_round = _by_example(passes, model.attention_floor)
    for name in (f"level{n}" for n in levels):
        by_round |= histories.stored(noise / "words" / name, variants=True).by_variant(name)
    arrays = {"examples": by_round}
    if is_a_row:
        arrays["histories"] = under_each_history(model, histories, passes, versions)
        if clean.scored.attention is not None:
            arrays |= at_the_pronouns(model, batches, clean, versions.companions)
    for name, values in arrays.items():
        np.savez_compressed(folder / f"{name}.npz", allow_pickle=False, **values)

    save_json(folder / "shown.json", _figure_examples(clean.scored, clean.main, batches), indent=1)
    _outcomes(clean, batches, model.has_outside_data).save(folder / "outcomes")
    ranks = clean.main.ranks[dialogs.asked].tolist()
    save_json(folder / "ranks.json", dialogs.records(dialogs.asked, ranks=ranks))
    if model.generative:
        questions = [dialogs.texts[row] for row in dialogs.question[dialogs.asked]]
        answers = tokenizer.decode_batch(
            [[word for word in words if word] for words in free_answers(model, batches)]
        )
        records = dialogs.records(dialogs.asked, question=questions, answer=answers)
        save_json(folder / "answers.json", records, indent=1)
    return table_rows


def _table_rows(
    model: DialogModel, histories: Histories, passes: dict[str, Pass], other: Pass | None
) -> dict[str, dict[str, float | None]]:
    dialogs, clean, noisy = histories.dialogs, passes["true"], passes["words"]
    blank = None if model.is_slow else histories.of(dialogs.without_history()).main
    needs_history, changed = dialogs.needs >= 0, noisy.dialogs.after_a_false_turn
    label: dict[str, float | None] = {"pretrained": 1} if model.has_outside_data else {}
    return {
        "clean": _scores(clean)
        | {
            "mrr_no_history": blank.retrieval()["mrr"] if blank else None,
            "r1_follow_ups": clean.main.retrieval(needs_history)["r1"],
            "r1_follow_ups_no_history": blank.retrieval(needs_history)["r1"] if blank else None,
            "mrr_context_free": clean.main.retrieval(dialogs.needs == CONTEXT_FREE)["mrr"],
        }
        | _gates(clean.scored.attention, dialogs)
        | {
            "mrr_shuffled_regions": other.mrr if other else None,
            "commonest_answer": commonest_share(_top_ranked(clean.main, dialogs)),
        }
        | label,
        "noisy": _scores(noisy)
        | {
            "mrr_changed": noisy.main.retrieval(changed)["mrr"],
            "mrr_changed_when_clean": clean.main.retrieval(changed)["mrr"],
            "mrr_foreign_turns": passes["foreign"].mrr if "foreign" in passes else None,
        }
        | label,
    }


def _scores(one: Pass) -> dict[str, float | None]:
    variants = {f"mrr_{n}": r.retrieval()["mrr"] for n, r in one.outputs.items() if n != MAIN}
    return {"ndcg": one.ndcg} | one.main.retrieval() | variants


def _top_ranked(ranked: Ranked, dialogs: Dialogs) -> list[int]:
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


def _by_example(passes: dict[str, Pass], floor: float) -> dict[str, np.ndarray]:
    """The values that the claims are decided on, for each round that was asked.

    The mean of `overall` is the share of all attention that is on a needed turn, and `perfect` is
    the same for a perfect gate. Where the data does not say which turn is needed, they are the
    share that leaves some turns when foreign ones take their place, and round 1 stands in for the
    context-free questions.
    """
    dialogs, attention = passes["true"].dialogs, passes["true"].scored.attention
    (owner, round_), unknown = np.indices(dialogs.needs.shape), (dialogs.needs == NOT_KNOWN).all()
    found = {
        "dialog": owner,
        "round": round_,
        "context_free": round_ == 0 if unknown else dialogs.needs == CONTEXT_FREE,
    }
    if attention is not None:
        found["kept"] = attention.sum(axis=-1)
        known = dialogs.asked & (dialogs.needs != NOT_KNOWN)
        needed = np.eye(attention.shape[-1])[dialogs.needs.clip(min=0)]
        needed *= dialogs.needs[..., None] >= 0
        found["overall"] = 100 * share_of_all((attention - floor).clip(min=0), needed, known)
        found["perfect"] = 100 * share_of_all(needed, needed, known)
        found["share"] = 100 * share_on_needed(attention, dialogs.needs, floor)
        found["where_needed"], found["share_by_chance"] = found["share"], 100 / (round_ + 1)
        if unknown and (foreign := passes.get("foreign")) and foreign.scored.attention is not None:
            false, visible = foreign.dialogs.false_entries[:, None], np.tri(attention.shape[1])
            before, after = (
                100 * share_on_marked((weights - floor).clip(min=0), false, visible)
                for weights in (attention, foreign.scored.attention)
            )
            found["perfect"] = np.where(foreign.dialogs.after_a_false_turn, before, np.nan)
            found["overall"] = found["share"] = found["perfect"] - after
            found["share_by_chance"] = np.zeros(round_.shape)
    scores = passes["true"].by_variant("clean") | passes["words"].by_variant("noisy")
    return scores | {name: values[dialogs.asked] for name, values in found.items()}


def _outcomes(clean: Pass, batches: DialogBatches, pretrained: bool) -> Outcomes:
    dialogs, scored = clean.dialogs, clean.scored
    owners, rounds = np.nonzero(dialogs.asked)
    shown, boxes = (owners[:SHOWN], rounds[:SHOWN]), None
    if scored.regions is not None and batches.store.width:
        boxes = heaviest(batches.pictures.boxes(shown[0]), scored.regions[shown])
    answers = [dialogs.texts[row] for row in _top_ranked(clean.main, dialogs)[:SHOWN]]
    turns = None if scored.attention is None else scored.attention[shown].astype(np.float16)
    return Outcomes(owners, owners, clean.by_round, answers, boxes, turns, pretrained)


def _figure_examples(scored: Scored, clean: Ranked, batches: DialogBatches) -> list[dict[str, Any]]:
    """The first dialogs, for the figures. One begins with a context-free question, if any does."""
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
