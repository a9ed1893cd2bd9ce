"""Where the official files are published. Their makers give no checksums."""

from typing import NamedTuple


class Published(NamedTuple):
    group: str
    file: str
    url: str
    holds: str  # the file or folder whose presence shows that it has been downloaded


_VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
_CP = "https://computing.ece.vt.edu/~aish/vqacp"
_COCO = "http://images.cocodataset.org/zips"
_GLOVE = "https://nlp.stanford.edu/data"
_FEATURES = "https://s3.amazonaws.com/visual-dialog/data/v1.0/2019"


def _at(group: str, folder: str, file: str, holds: str = "") -> Published:
    return Published(group, file, f"{folder}/{file}", holds or file)


def _dropbox(group: str, key: str, file: str, holds: str = "") -> Published:
    return Published(group, file, f"https://www.dropbox.com/s/{key}/{file}?dl=1", holds or file)


_SIDES = {"Train": "train2014", "Val": "val2014"}
PUBLISHED = (
    *(
        _at("vqa", _VQA, f"v2_{part}_{side}_mscoco.zip", f"{prefix}_{split}_{part.lower()}.json")
        for part, prefix in (("Questions", "v2_OpenEnded_mscoco"), ("Annotations", "v2_mscoco"))
        for side, split in _SIDES.items()
    ),
    _dropbox("visdial", "ix8keeudqrd8hn8", "visdial_1.0_train.zip", "visdial_1.0_train.json"),
    _dropbox("visdial", "ibs3a0zhw74zisc", "visdial_1.0_val.zip", "visdial_1.0_val.json"),
    _dropbox("visdial", "3knyk09ko4xekmc", "visdial_1.0_val_dense_annotations.json"),
    _dropbox("visdial", "1ajjfpepzyt3q4m", "visdial_1.0_train_dense_sample.json"),
    *(_at("images", _COCO, f"{split}.zip", split) for split in _SIDES.values()),
    _dropbox("images", "twmtutniktom7tu", "VisualDialog_val2018.zip", "VisualDialog_val2018"),
    _at("glove", _GLOVE, "glove.6B.zip", "glove.6B.300d.txt"),
    *(_at("features", _FEATURES, f"features_faster_rcnn_x101_{s}.h5") for s in ("train", "val")),
    *(_at("vqa-cp", _CP, f"vqacp_v2_{side}_questions.json") for side in ("train", "test")),
    _at(
        "test", _VQA, "v2_Questions_Test_mscoco.zip", "v2_OpenEnded_mscoco_test2015_questions.json"
    ),
    _at("test", _COCO, "test2015.zip", "test2015"),
    _dropbox("test", "o7mucbre2zm7i5n", "visdial_1.0_test.zip", "visdial_1.0_test.json"),
    _dropbox("test", "mwlrg31hx0430mt", "VisualDialog_test2018.zip", "VisualDialog_test2018"),
)
GROUPS = list(dict.fromkeys(item.group for item in PUBLISHED))
DEFAULT_GROUPS = ["vqa", "visdial", "images", "glove"]
