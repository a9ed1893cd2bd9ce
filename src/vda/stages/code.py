"""Each stage's code, as paths in the package. A job reruns when its code changes.

dvc.yaml repeats these lists, and tests hold both to the real imports.
"""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

_TEXT = ("corpus/tokenizer.py", "formats")
_SPLIT = ("corpus/changing_priors.py", "corpus/holdout.py", "corpus/split.py", "metrics/vqa.py")
_LEARNING = (
    *("corpus", "formats", "metrics", "nn", "regions/store.py", "models/blueprint.py"),
    *(
        "training/devices.py",
        "training/model_folder.py",
        "training/sentences.py",
        "stages/inputs.py",
    ),
)
_FITTING = (
    *("stages/fitting.py", "training/loop.py", "training/descent.py"),
    *("training/checkpoint.py", "training/team.py"),
)
_VQA = ("models/core.py", "models/vqa", "training/answering.py")
_DIALOG = ("models/core.py", "models/dialog", "training/ranking.py")
_WRITING = ("models/text", "training/writing.py", "stages/pair_inputs.py")

CODE = {
    "generate": ("stages/generate.py", "scenes"),
    "detector": (
        *("stages/detector.py", "regions/small_detector.py", "training/devices.py"),
        *("formats/coco.py", "formats/pictures.py", "formats/records.py"),
    ),
    "index": ("stages/index.py", "formats/pictures.py", "regions/store.py", "nn/batches.py"),
    "extract": (
        *("stages/extract.py", "regions", "nn/batches.py", "training/devices.py"),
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
    "pretrain": ("stages/pretrain.py", "stages/building.py", *_FITTING, *_VQA, *_LEARNING),
    "transfer": (
        "stages/transfer.py",
        "stages/building.py",
        *_FITTING,
        *_DIALOG,
        "models/vqa",
        *_LEARNING,
    ),
    "dense": ("stages/dense.py", *_FITTING, *_DIALOG, *_LEARNING),
    "evaluate_vqa": ("stages/evaluate_vqa.py", *_VQA, *_LEARNING),
    "evaluate_dialog": ("stages/evaluate_dialog.py", *_DIALOG, *_LEARNING),
    "table": ("stages/table.py", "reports/tables.py"),
    "figure": ("stages/figure.py", "reports/tsne.py"),
    "pair": (
        *(
            "stages/pair.py",
            "corpus",
            "formats",
            "metrics/vqa.py",
            "nn/batches.py",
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
