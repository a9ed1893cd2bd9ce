"""`vda evaluate dialog`: score a dialog model on the validation dialogs, clean and noisy."""

from typing import Any

import numpy as np

from vda.corpus.batches import DialogBatches
from vda.corpus.dialogs import Dialogs
from vda.corpus.noise import history_differs
from vda.files import save_json
from vda.metrics.ranking import ndcg
from vda.models import dialog
from vda.stages.inputs import DIALOGS_AT_ONCE, open_reader, open_regions, open_tokenizer
from vda.stages.plan import CORPUS, NOISE, OWN
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.devices import prepare
from vda.training.model_folder import load_card, load_model
from vda.training.ranking import MAIN, Ranked, free_answers, rank


def run(work: Work) -> None:
    device, store = prepare(**work.settings.runtime.model_dump()), open_regions(work)
    card = load_card(folder := work.run.model_folder)
    model = load_model(folder, dialog.find(card.model, OWN), store.extractor).to(device)
    dialogs, corrupted = Dialogs.load(CORPUS / "val_dialogs"), Dialogs.load(NOISE / "val_dialogs")
    rows, reader = np.arange(len(dialogs.pictures)), open_reader(model, card)
    versions = [
        DialogBatches(rows, DIALOGS_AT_ONCE, version, store, reader)
        for version in (dialogs, corrupted, dialogs.without_history())
    ]
    clean, noisy, blank = (rank(model, batches) for batches in versions)
    needs_history, changed = dialogs.needs >= 0, history_differs(dialogs, corrupted)
    scores = {
        "clean": _scores(clean, dialogs)
        | {
            "mrr_no_history": blank[MAIN].retrieval()["mrr"],
            "r1_follow_ups": clean[MAIN].retrieval(needs_history)["r1"],
            "r1_follow_ups_no_history": blank[MAIN].retrieval(needs_history)["r1"],
        },
        "noisy": _scores(noisy, dialogs)
        | {
            "mrr_changed": noisy[MAIN].retrieval(changed)["mrr"],
            "mrr_changed_when_clean": clean[MAIN].retrieval(changed)["mrr"],
        },
    }
    save_json(work.out / "scores.json", scores, indent=1)
    ranks = clean[MAIN].ranks[dialogs.asked].tolist()
    save_json(work.out / "ranks.json", _by_round(dialogs, ranks=ranks))
    if model.writer:
        questions = [dialogs.texts[row] for row in dialogs.question[dialogs.asked]]
        answers = open_tokenizer().decode_batch(
            [[word for word in words if word] for words in free_answers(model, versions[0])]
        )
        save_json(
            work.out / "answers.json",
            _by_round(dialogs, question=questions, answer=answers),
            indent=1,
        )
    Tracker(work.plan).enter(work.run, scores=work.out)


def _scores(outputs: dict[str, Ranked], dialogs: Dialogs) -> dict[str, float | None]:
    main = outputs[MAIN]
    variants = {f"mrr_{name}": r.retrieval()["mrr"] for name, r in outputs.items() if name != MAIN}
    return (
        {"ndcg": ndcg(main.ranks[*dialogs.dense.T], dialogs.relevance)}
        | main.retrieval()
        | variants
    )


def _by_round(dialogs: Dialogs, **values: list[Any]) -> list[dict[str, Any]]:
    """A record for each round that was asked, as the VisDial challenge names them."""
    return [
        {
            "image" if isinstance(dialogs.images[d], str) else "image_id": dialogs.images[d],
            "round_id": r + 1,
        }
        | {key: column[n] for key, column in values.items()}
        for n, (d, r) in enumerate(np.argwhere(dialogs.asked).tolist())
    ]
