"""Score a VQA model on the test set of its split."""

import shutil
from pathlib import Path

from vda.data.batches import QUESTIONS_AT_ONCE, SLOW_QUESTIONS, QuestionBatches
from vda.data.questions import Questions
from vda.data.sources import Sources
from vda.data.split import Split
from vda.evaluation.peeking import refuse_peeking
from vda.evaluation.vqa import evaluate_vqa
from vda.files import save_json
from vda.ops.devices import prepare
from vda.scoring.rules import Metric
from vda.settings.schema import Runtime
from vda.training.trained import open_trained


def run(
    out: Path,
    resume: Path,
    own: Path,
    sources: Sources,
    trained: Path,
    split: Path,
    seed: int,
    metric: Metric,
    runtime: Runtime,
) -> None:
    device = prepare(runtime.device, runtime.threads, seed)
    model, card, file, store, extras = open_trained(
        trained, own, sources, device, runtime.precision
    )
    questions, splits = Questions.load(sources.corpus / "questions"), Split.of_seed(split, seed)
    size = SLOW_QUESTIONS if model.is_slow else QUESTIONS_AT_ONCE
    test = QuestionBatches(splits.test, size, questions, splits, store, extras)
    refuse_peeking(file, model, test)
    evaluate_vqa(model, test, metric, out, resume, is_split_by_groups=split.name == "cp")
    shutil.copy(trained / "curves.json", out)
    save_json(out / "hardware.json", card.hardware)
