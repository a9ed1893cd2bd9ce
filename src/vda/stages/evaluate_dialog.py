"""`vda evaluate dialog`: score a dialog model on the validation dialogs, clean and noisy."""

from typing import Any

import numpy as np

from vda.corpus.batches import DialogBatches
from vda.corpus.dialogs import Dialogs
from vda.corpus.noise import history_differs
from vda.files import save_json
from vda.metrics.ranking import ndcg
from vda.models.dialog import MODELS
from vda.stages.inputs import DIALOGS_AT_ONCE, open_regions
from vda.stages.plan import CORPUS, NOISE
from vda.stages.runner import Work
from vda.stages.tracking import Tracker
from vda.training.devices import prepare
from vda.training.model_folder import load_model
from vda.training.ranking import MAIN, Ranked, rank


def run(work: Work) -> None:
    device, store = prepare(**work.settings.runtime.model_dump()), open_regions(work)
    model = load_model(work.run.model_folder, MODELS, store.extractor).to(device)
    dialogs, corrupted = Dialogs.load(CORPUS / "val_dialogs"), Dialogs.load(NOISE / "val_dialogs")
    clean, noisy, blank = (
        rank(
            model, DialogBatches(np.arange(len(dialogs.pictures)), DIALOGS_AT_ONCE, version, store)
        )
        for version in (dialogs, corrupted, dialogs.without_history())
    )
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
    save_json(work.out / "ranks.json", _submission(clean[MAIN], dialogs))
    Tracker(work.plan).enter(work.run, scores=work.out)


def _scores(outputs: dict[str, Ranked], dialogs: Dialogs) -> dict[str, float | None]:
    main = outputs[MAIN]
    variants = {f"mrr_{name}": r.retrieval()["mrr"] for name, r in outputs.items() if name != MAIN}
    return (
        {"ndcg": ndcg(main.ranks[*dialogs.dense.T], dialogs.relevance)}
        | main.retrieval()
        | variants
    )


def _submission(ranked: Ranked, dialogs: Dialogs) -> list[dict[str, Any]]:
    """The ranks as the VisDial challenge and `vda score visdial` take them."""
    return [
        {
            "image" if isinstance(dialogs.images[d], str) else "image_id": dialogs.images[d],
            "round_id": r + 1,
            "ranks": ranked.ranks[d, r].tolist(),
        }
        for d, r in np.argwhere(ranked.asked).tolist()
    ]
