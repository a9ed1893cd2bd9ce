"""`vda import-features`, on each layout as its makers write it."""

import base64
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from vda.datasets.picture_index import PictureIndex
from vda.datasets.records import Fault
from vda.errors import InputError
from vda.extractors.store import RegionStore
from vda.training.model_folder import load_card

from helpers import assert_refused, edit_params, rows, run_in_process

IDS, WIDTH, HEIGHT = [42, 7, 581929], 200, 100
FEATURES = np.random.default_rng(0).random((3, 5, 8), np.float32)
SHARES = np.sort(np.random.default_rng(1).random((3, 5, 4), np.float32))
BOXES = SHARES * np.float32([WIDTH, HEIGHT] * 2)
SPATIAL = np.concatenate([SHARES, SHARES[..., 2:] - SHARES[..., :2]], axis=-1)
EVEN, ADAPTIVE = [5, 5, 5], [2, 5, 3]


def b64(array):
    return base64.b64encode(array.tobytes()).decode()


def write_tsv(path, cells):
    lines = (
        [*cells(image, n), n, b64(BOXES[row, :n]), b64(FEATURES[row, :n])]
        for row, (image, n) in enumerate(zip(IDS, ADAPTIVE, strict=True))
    )
    path.write_bytes("".join("\t".join(map(str, line)) + "\r\n" for line in lines).encode())
    return path, ADAPTIVE, True


def write_h5(path, split=None, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        if split:
            file.attrs["split"] = split
    return path


def write_ids(path):
    path.write_bytes(pickle.dumps({np.int64(i): n for n, i in reversed([*enumerate(IDS)])}, 2))


def bottom_up(folder):
    return write_tsv(folder / "genome.tsv", lambda image, n: [image, WIDTH, HEIGHT])


def lxmert(folder):
    def cells(image, n):
        return [f"COCO_val2014_{image:012d}", HEIGHT, WIDTH, *[b64(np.zeros(n))] * 4]

    return write_tsv(folder / "val2014_obj36.tsv", cells)


def starter(folder):
    path = folder / "features_faster_rcnn_x101_train.h5"
    return write_h5(path, "train", image_id=np.float32(IDS), features=FEATURES), EVEN, False


def starters_extractor(folder):
    return write_h5(folder / "f.h5", image_ids=IDS, features=FEATURES, boxes=BOXES), EVEN, False


def mvan(folder):
    write_ids(folder / "train_imgid2idx.pkl")
    kept, ends = np.arange(5) < np.array(ADAPTIVE)[:, None], np.cumsum(ADAPTIVE)
    arrays = {"image_features": FEATURES[kept], "spatial_features": SPATIAL[kept]}
    spans = np.stack([ends - ADAPTIVE, ends], axis=1)
    return write_h5(folder / "train_btmup_f.hdf5", pos_boxes=spans, **arrays), ADAPTIVE, True


def updn(folder):
    write_ids(folder / "val36_imgid2idx.pkl")
    arrays = {"image_features": FEATURES, "image_bb": BOXES, "spatial_features": SPATIAL}
    return write_h5(folder / "val36.hdf5", **arrays), EVEN, True


def npz(folder):
    (folder := folder / "arrays").mkdir()
    for row, image in enumerate(IDS):
        arrays = {"x": FEATURES[row].T if row else FEATURES[row], "info": {"pickled": True}}
        arrays["num_bbox"] = ADAPTIVE[row]
        name = f"COCO_train2014_{image:012d}{'.jpg' if row else ''}.npz"
        np.savez(folder / name, bbox=BOXES[row], image_w=WIDTH, image_h=HEIGHT, **arrays)
    return folder, ADAPTIVE, True


@pytest.fixture
def project(vda, tmp_path, monkeypatch):
    vda("init", tmp_path / "p", "--preset", "tiny")
    monkeypatch.chdir(tmp_path / "p")
    return tmp_path / "p"


def open_store(*names):
    return RegionStore(Path("data/imported", name, "regions.h5") for name in names)


@pytest.mark.parametrize("write", [bottom_up, lxmert, starter, starters_extractor, mvan, updn, npz])
def test_each_layout_gives_the_same_regions(project, vda, tmp_path, write):
    path, counts, has_boxes = write(tmp_path)
    assert vda("import-features", path, "--name", "mine")[0] == 0
    store = open_store("mine")
    index = PictureIndex(store.keys)
    regions = store.read(store.rows(index.find(image, "train2014") for image in IDS))
    kept = np.arange(5) < np.array(counts)[:, None]
    np.testing.assert_array_equal(regions.mask, kept)
    np.testing.assert_array_equal(regions.features[kept], FEATURES[kept].astype(np.float16))
    np.testing.assert_allclose(regions.boxes[kept], SHARES[kept] * has_boxes, atol=1e-3)
    folder = "train2014" if write is npz else "val2014"
    assert index.find(f"photos/COCO_{folder}_000000000007.jpg", "") == index.find(7, "")


def test_real_bottom_up_files(project, vda, real_data):
    assert (
        "3 images, with up to 36 regions of 2,048"
        in vda("import-features", real_data / "bottom-up")[1]
    )
    store = open_store("bottom-up")
    regions = store.read(store.rows([PictureIndex(store.keys).find(58350, "val2014")]))
    with np.load(real_data / "bottom-up/COCO_val2014_000000058350.jpg.npz") as file:
        np.testing.assert_allclose(regions.features[0], file["x"], rtol=1e-3, atol=1e-6)
        np.testing.assert_allclose(
            regions.boxes[0, :, 2].float() * file["image_w"].item(), file["boxes"][:, 2], atol=0.5
        )


def test_two_detectors_are_never_mixed_silently(project, vda, tmp_path):
    for name, ids in ("a", IDS), ("b", [1, 2, 3]), ("c", IDS):
        path = write_h5(tmp_path / f"{name}.h5", image_id=ids, features=FEATURES + ord(name))
        vda("import-features", path)
        vda("import-features", path, "--name", f"{name}-labelled", "--detector", "mine")
    with pytest.raises(InputError, match="another extractor"):
        open_store("a", "b")
    assert len(open_store("a-labelled", "b-labelled").keys) == 6
    with pytest.raises(InputError, match="hold image 42"):
        open_store("a-labelled", "c-labelled")
    assert_refused(vda("import-features", tmp_path / "a.h5"), "exists already")


def test_two_pictures_never_share_an_imported_row():
    index = PictureIndex(["1", "2"])
    assert index.find("cats/1.jpg", "") == index.find("001", "") == "1"
    with pytest.raises(Fault, match="would both be 1"):
        index.find("dogs/001.jpg", "")


@pytest.mark.parametrize("name", ["f.h5", "features_val2014_val.h5"])
def test_visdials_val_ids_never_get_cocos_regions(own_scenes, vda, tmp_path, monkeypatch, name):
    ids = sorted(int(path.stem[-12:]) for path in own_scenes.glob("images/*/*"))
    val = own_scenes / "visdial/visdial_1.0_val.json"
    val.write_text(val.read_text().replace('"val2014"', '"val2018"'))
    vda("init", tmp_path / "p", "--preset", "tiny", "--data", own_scenes)
    monkeypatch.chdir(project := tmp_path / "p")
    for file, images in (name, ids), ("VisualDialog_val2018.h5", ids[-12:]):
        path = write_h5(tmp_path / file, image_id=images, features=np.ones((len(images), 4, 8)))
        vda("import-features", path, "--name", f"of{len(images)}", "--detector", "mine")
    edit_params(project, {"regions.extractor": "imported", "regions.stores": ["of52"]})
    vda("index")
    assert_refused(vda("tokenize"), "--collection val2018")
    edit_params(project, {"regions.stores": ["of52", "of12"]})
    assert [vda(job)[0] for job in ("index", "tokenize")] == [0, 0]
    assert "VisualDialog_val2018" in (project / "data/corpus/val_dialogs.json").read_text()


def test_a_named_picture_is_not_both_cocos_and_visdials():
    index = PictureIndex([f"COCO_train2014_{n:012d}" for n in (1, 2)])
    assert index.find(1, "train") != index.find(2, "val2018")  # as in samples that are made of COCO
    with pytest.raises(Fault, match="--collection val2018"):
        index.find(1, "val2018")


def test_an_import_removes_only_its_own_leftovers(project, vda, tmp_path):
    (folder := project / "data/imported/f").mkdir()
    for name in (".partial-notes", ".partial-12-regions.h5"):
        (folder / name).touch()
    assert vda("import-features", starters_extractor(tmp_path)[0])[0] == 0
    assert {path.name for path in folder.iterdir()} == {".partial-notes", "regions.h5"}


def test_a_row_of_zeros_is_named_and_left_out(project, vda, tmp_path):
    path = write_h5(
        tmp_path / "f.h5", image_ids=IDS, features=FEATURES * np.float32([1, 0, 1])[:, None, None]
    )
    assert "features are all zero: 7" in vda("import-features", path)[1]
    assert open_store("f").keys == ["42", "581929"]


@pytest.mark.parametrize("write", [bottom_up, starter, npz])
def test_a_truncated_file_leaves_no_store(project, vda, tmp_path, write):
    path = write(tmp_path)[0]
    file = max(path.iterdir()) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[:-50])
    assert_refused(vda("import-features", path), "truncated")
    assert not list(project.glob("data/imported/*/*"))


def test_an_id_map_runs_no_code(project, vda, tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    path = updn(tmp_path)[0]
    (tmp_path / "val36_imgid2idx.pkl").write_bytes(pickle.dumps(Touches()))
    assert_refused(vda("import-features", path), "it would call")
    assert not (tmp_path / "ran").exists()


def test_visdials_published_features_serve_a_whole_run(own_scenes, vda, tmp_path, monkeypatch):
    """The train file covers VQA's images too. The val file repeats some of its ids."""
    ids = sorted(int(path.stem[-12:]) for path in own_scenes.glob("images/*/*"))
    shutil.rmtree(own_scenes / "images")
    val = own_scenes / "visdial/visdial_1.0_val.json"
    val.write_text(val.read_text().replace('"val2014"', '"val2018"'))
    vda("init", tmp_path / "p", "--preset", "tiny", "--data", own_scenes)
    monkeypatch.chdir(project := tmp_path / "p")
    for side, images in ("train", ids), ("val", ids[-12:]):
        features = np.random.default_rng(0).random((len(images), 4, 8), np.float32)
        path = tmp_path / f"features_faster_rcnn_x101_{side}.h5"
        vda(
            "import-features",
            write_h5(path, side, image_id=images, features=features),
            "--name",
            side,
        )
    changes = {"regions.extractor": "imported", "regions.stores": ["train", "val"]}
    changes |= {"sweep.vqa_models": [], "stages.splits": ["cp"], "sweep.transferred": ["vda"]}
    edit_params(project, changes | {"stages.writing": ["captions"], "sweep.writers": ["dot"]})
    run_in_process(vda)
    assert rows(project, "table1.csv")[0]["cp_shuffled_regions"]
    assert load_card(project / "data/models/dialog/vda/seed0").extractor.startswith(
        "imported:visdial"
    )
    assert "VisualDialog_val2018" in (project / "data/corpus/val_dialogs.json").read_text()
    assert "VisualDialog_val2018" not in (project / "data/corpus/questions.json").read_text()

    edit_params(project, {"regions.stores": ["val"]})
    assert vda("index")[0] == 0
    assert_refused(vda("tokenize"), "image 1 is absent")


def test_a_cut_line_is_skipped_if_its_picture_comes_again(project, vda, tmp_path):
    lines = (path := bottom_up(tmp_path)[0]).read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([lines[0], lines[1][:-20] + b"\n", lines[2], lines[1]]))
    assert "whole: line 2" in vda("import-features", path)[1]
    assert sorted(open_store("genome").keys) == sorted(map(str, IDS))
