"""Each stage's code, as paths in the package. A job reruns when its code changes.

dvc.yaml repeats these lists, and tests hold both to the real imports.
"""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

_TEXT = ("corpus/tokenizer.py", "formats")
_SPLIT = ("corpus/changing_priors.py", "corpus/holdout.py", "corpus/split.py", "metrics/vqa.py")
_LEARNING = (
    *(
        "corpus",
        "formats",
        "metrics",
        "nn",
        "training/peeking.py",
        "training/precision.py",
        "regions/store.py",
        "models/blueprint.py",
    ),
    *(
        "training/devices.py",
        "training/model_folder.py",
        "training/sentences.py",
        "stages/inputs.py",
    ),
)
_FITTING = (
    *("stages/fitting.py", "training/loop.py", "training/descent.py"),
    *("training/checkpoint.py", "training/schedule.py", "training/team.py"),
)
_BUILDING = ("stages/building.py", "regions/resident.py")
_VQA = ("models/core.py", "models/vqa", "training/answering.py")
_DIALOG = ("ablations.py", "models/core.py", "models/dialog", "training/ranking.py")
_BATCHES = ("nn/batches.py", "nn/hosted.py", "nn/trie.py")
_DRAWING = ("reports/drawing.py", "reports/trends.py", "reports/tables.py")
_WRITING = ("models/text", "training/writing.py", "stages/pair_inputs.py")

CODE = {
    "generate": ("stages/generate.py", "scenes"),
    "detector": (
        *("stages/detector.py", "regions/small_detector.py", "training/devices.py"),
        *("formats/coco.py", "formats/pictures.py", "formats/records.py", "regions/extractor.py"),
    ),
    "index": ("stages/index.py", "formats/pictures.py", "regions/store.py", *_BATCHES),
    "extract": (
        *("stages/extract.py", "regions", *_BATCHES, "training/devices.py"),
        *("formats/coco.py", "formats/pictures.py", "formats/records.py", "formats/pickles.py"),
        "stages/extract_detectron2.py",
    ),
    "tokenize": (
        *("stages/tokenize.py", "corpus/candidates.py", "corpus/dialogs.py", "corpus/questions.py"),
        *_TEXT,
    ),
    "split": ("stages/split.py", "corpus/questions.py", *_SPLIT, *_TEXT),
    "noise": ("stages/noise.py", "corpus/dialogs.py", "corpus/noise.py", *_TEXT),
    "resolve": ("stages/resolve.py",),
    "pretrain": ("stages/pretrain.py", *_BUILDING, *_FITTING, *_VQA, *_LEARNING),
    "transfer": (
        "stages/transfer.py",
        *_BUILDING,
        *_FITTING,
        *_DIALOG,
        "models/vqa",
        *_LEARNING,
    ),
    "dense": ("stages/dense.py", *_FITTING, *_DIALOG, *_LEARNING),
    "evaluate_vqa": ("stages/evaluate_vqa.py", *_VQA, *_LEARNING),
    "evaluate_dialog": ("stages/evaluate_dialog.py", *_DIALOG, *_LEARNING),
    "table": (
        *("stages/table.py", "reports/tables.py", "reports/floors.py", "reports/doubts.py"),
        *("corpus/dialogs.py", "corpus/questions.py", "metrics/ranking.py", *_SPLIT, *_TEXT),
    ),
    "vqa_figure": (
        *("stages/vqa_figure.py", "corpus/questions.py", "metrics/clusters.py", *_SPLIT, *_TEXT),
        *("reports/answers.py", "reports/priors.py", "reports/tsne.py", *_DRAWING),
    ),
    "dialog_figure": (
        *("stages/dialog_figure.py", "formats", "reports/history.py", "reports/regions.py"),
        *("reports/boxes.py", *_DRAWING),
    ),
    "claims": (
        *("stages/claims.py", "reports/claims.py", "reports/tables.py"),
        *("metrics/clusters.py", "metrics/intervals.py"),
    ),
    "page": (
        *("stages/page.py", "reports/page.py", "reports/page.html", "reports/display.py"),
        *("reports/doubts.py", "reports/quoted.py", "reports/tables.py", "formats/records.py"),
        "reports/departures.py",
    ),
    "unlabelled": (
        *("stages/unlabelled.py", "stages/extract.py", "stages/extract_detectron2.py", "regions"),
        *("corpus/dialogs.py", "training/devices.py", *_TEXT, *_BATCHES),
    ),
    "submit": ("stages/submit.py", "models/vqa", *_DIALOG, *_LEARNING),
    "pair": (
        *(
            "stages/pair.py",
            "corpus",
            "formats",
            "metrics/vqa.py",
            *_BATCHES,
            "regions/store.py",
        ),
    ),
    "train_writer": ("stages/train_writer.py", *_FITTING, *_WRITING, *_LEARNING),
    "evaluate_writer": ("stages/evaluate_writer.py", *_WRITING, *_LEARNING),
    "writer_report": (
        *(
            "stages/writer_report.py",
            "reports/attention.py",
            "reports/tables.py",
            "formats/pictures.py",
        ),
    ),
}
