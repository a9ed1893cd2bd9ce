"""No command and no run of Snakemake removes or overwrites a file of the user's."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from helpers import assert_refused, copy_project, edit_params, sh

NOT_OURS = "which the pipeline did not write"


def write_data(root, pictures="pictures"):
    (root / pictures).mkdir(parents=True, exist_ok=True)
    (root / "vqa").mkdir()
    for n in range(6):
        Image.new("RGB", (8, 8), (40 * n, 0, 0)).save(root / pictures / f"p{n}.png")
    lines = [f"p{n}.png,what is in image {n},{'yes' if n % 2 else 'no'}\n" for n in range(6)]
    (root / "vqa/train.csv").write_text("".join(["image,question,answer\n", *lines]))
    return root


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def project(vda, tmp_path, monkeypatch):
    root = write_data(tmp_path / "root")
    assert vda("init", tmp_path / "p", "--preset", "tiny", "--data", root)[0] == 0
    monkeypatch.chdir(tmp_path / "p")
    return tmp_path / "p"


@pytest.mark.parametrize("root", ["data", "data/corpus", "link"])
def test_init_refuses_a_root_where_jobs_write(vda, tmp_path, root):
    write_data(tmp_path / ("data" if root == "link" else root))
    (tmp_path / "link").symlink_to("data")
    before = contents(tmp_path)
    assert_refused(vda("init", tmp_path, "--data", tmp_path / root), "Move your files")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name",
    [
        *("data/scenes/a.png", "data/corpus/questions.json", "data/pictures", "data"),
        *("reports/table1.csv", "reports/index.html", "logs/index.log", "logs/extract/0.log"),
        *("dvc.lock", "mlflow.db", "data/tmp/force"),
    ],
)
def test_init_refuses_a_folder_with_files_under_a_projects_names(vda, tmp_path, name):
    put(tmp_path / name)
    before = contents(tmp_path)
    assert_refused(vda("init", tmp_path, "--preset", "tiny"), str(tmp_path / name))
    assert contents(tmp_path) == before


def test_files_beside_the_pipelines_are_welcome_and_kept(vda, tmp_path, monkeypatch):
    root = write_data(tmp_path / "data/mine")
    kept = [put(tmp_path / name) for name in ("logs/mine.log", "reports/draft.csv")]
    assert vda("init", tmp_path, "--preset", "tiny", "--data", root)[0] == 0
    monkeypatch.chdir(tmp_path)
    kept += [put(tmp_path / f"data/{name}/pictures/a.png") for name in ("tmp", "resume")]
    put(tmp_path / "data/pictures/.DS_Store")
    assert [vda("index")[0] for _ in range(2)] == [0, 0]
    assert {path.read_text() for path in kept} == {"mine"}


@pytest.mark.parametrize("way", ["typed", "root links in", "photo links in", "job links out"])
def test_photos_where_a_job_writes_are_kept(project, vda, way):
    photos = project.parent / "root/pictures"
    if way == "typed":
        write_data(project / "data")
        edit_params(project, {"data.root": "data"})
    elif way == "job links out":
        (project / "data/pictures").symlink_to(photos)
    else:
        moved = shutil.move(photos, project / "data/pictures")
        if way == "root links in":
            photos.symlink_to(moved)
        else:
            photos.mkdir()
            for photo in Path(moved).iterdir():
                (photos / photo.name).symlink_to(photo)
    before = contents(project.parent)
    assert_refused(vda("index"), "Move your files")
    assert contents(project.parent) == before


@pytest.mark.parametrize(
    ("key", "path"),
    [
        ("regions.weights", "data/regions/0/detr"),
        ("model.text_encoder", "data/models/vqa/v2/updn/seed0"),
        ("model.text_encoder", "data/tmp/bert"),
        ("data.files.word_vectors", "data/corpus/glove.txt"),
        ("regions.stores", "data/regions/0/regions.h5"),
    ],
)
def test_weights_and_features_where_a_later_job_writes_stop_the_first(project, vda, key, path):
    changes = {key: path}
    mine = put(project / path)
    if key == "regions.stores":
        (project / "data/imported/mine").symlink_to(mine.parent)
        changes = {"regions.extractor": "imported", key: ["mine"]}
    elif key.startswith("data"):
        (project.parent / "root/glove.txt").symlink_to(mine)
        changes = {key: "glove.txt"}
    edit_params(project, changes)
    assert_refused(vda("index"), f"{key} leads to {mine}")


@pytest.mark.parametrize("name", ["notes.txt", ".hidden/notes.txt"])
def test_a_file_added_to_a_finished_folder_is_kept(project, vda, name):
    vda("index")
    mine = put(Path("data/pictures", name))
    assert_refused(vda("index"), f"{mine}, {NOT_OURS}")
    mine.unlink()
    assert vda("index")[0] == 0


def test_a_file_added_while_the_job_runs_is_kept(project, vda, monkeypatch):
    monkeypatch.setattr(
        "vda.stages.index.run", lambda: put(Path("data/pictures/late.png")) and None
    )
    assert_refused(vda("index"), NOT_OURS)
    assert Path("data/pictures/late.png").exists()


@pytest.mark.parametrize("name", ["reports/table1.csv", "data/pictures/receipt.json"])
def test_snakemake_refuses_before_it_deletes_an_output(project, name):
    mine = put(project / name)
    said = sh(project, "snakemake", "--cores", 1, "--delete-all-output", status=2)
    assert f"{name}, {NOT_OURS}" in said
    assert (mine.read_text(), "Traceback" in said) == ("mine", False)


@pytest.mark.parametrize("way", ["added file", "edited report", "weights"])
def test_dvc_stops_before_it_deletes_anything(by_dvc, tmp_path, way):
    project = copy_project(by_dvc, tmp_path)
    edit_params(project, {"split.seed": 1})
    if way == "weights":
        mine = put(project / "data/splits/v2/detr/config.json")
        edit_params(
            project, {"regions.extractor": "detr", "regions.weights": "data/splits/v2/detr"}
        )
    else:
        mine = put(
            project / ("data/splits/v2/a.txt" if way == "added file" else "reports/table1.csv")
        )
    before = [contents(project / name) for name in ("reports", "data/splits", "data/models")]
    said = sh(project, "dvc", "repro", status=255)
    assert ("Move your files" in said, mine.exists()) == (True, True)
    assert [
        contents(project / name) for name in ("reports", "data/splits", "data/models")
    ] == before


@pytest.mark.parametrize("lost", ["data/**/receipt.json", "data/reports/*/*"])
def test_a_run_with_parts_deleted_is_still_the_pipelines(by_snakemake, tmp_path, lost):
    project = copy_project(by_snakemake, tmp_path)
    for path in project.glob(lost):
        path.unlink()
    sh(project, "snakemake", "--cores", 1, "--dry-run")
    put(project / "data/scenes/images/mine.png")
    assert NOT_OURS in sh(project, "snakemake", "--cores", 1, "--dry-run", status=2)


@pytest.mark.parametrize("with_its_folder", [True, False])
def test_an_edited_report_is_kept(by_snakemake, vda, tmp_path, monkeypatch, with_its_folder):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    if not with_its_folder:
        shutil.rmtree(project / "data/reports")
    assert vda("report", "table2")[0] == 0
    mine = put(Path("reports/table1.csv"))
    assert_refused(vda("report", "table1"), f"{mine}, {NOT_OURS}")
    mine.unlink()
    assert vda("report", "table1")[0] == 0


def test_questions_among_the_pictures_are_no_reason_to_extract_again(vda, tmp_path, monkeypatch):
    root = write_data(tmp_path / "root", pictures=".")
    vda("init", tmp_path / "p", "--preset", "tiny", "--data", root)
    monkeypatch.chdir(tmp_path / "p")
    receipts = []
    for path, line in (
        (root / "vqa/train.csv", "p0.png,why,yes\n"),
        (root / "p0.png", "\n"),
        (root / "a", ""),
    ):
        assert vda("index")[0] == 0
        receipts.append(Path("data/pictures/receipt.json").read_text())
        with path.open("a") as file:
            file.write(line)
    assert receipts[0] == receipts[1] != receipts[2]
