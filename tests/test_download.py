"""`vda download`, against a server of the test's own."""

import hashlib
import io
import re
import socket
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from vda.datasets.official import PUBLISHED
from vda.settings.loading import load_settings

from helpers import assert_refused, sh

TRAIN, DENSE = "visdial_1.0_train.zip", "visdial_1.0_val_dense_annotations.json"


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        if (content := server.files.get(name)) is None:
            return self.send_error(404)
        version = f'"{hashlib.sha256(content).hexdigest()}"'
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        resumes = wanted and server.ranges and self.headers["If-Range"] == version
        start = int(wanted[1]) if resumes else 0
        server.requests.append((name, start))
        self.send_response(206 if resumes else 200)
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("ETag", version)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        server.meanwhile(name)
        self.wfile.write(content[start : server.cut.get(name)])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(scenes, monkeypatch):
    """It has the scenes under the official names."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cut, server.requests, server.ranges = {}, {}, [], True
        server.meanwhile = lambda name: None
        for item in PUBLISHED:
            for path in scenes.glob(f"[iv]*/{item.holds}"):
                files = sorted(path.iterdir()) if path.is_dir() else [path]
                members = {str(f.relative_to(path.parent)): f.read_bytes() for f in files}
                server.files[item.file] = (
                    zipped(members) if ".zip" in item.file else path.read_bytes()
                )
        picture = next(scenes.rglob("*.png")).read_bytes()
        name = "VisualDialog_val2018"
        server.files[f"{name}.zip"] = zipped({f"{name}/{name}_000000000001.png": picture})
        vectors = {f"glove.6B.{width}d.txt": "red" + " 0.5" * width for width in (50, 300)}
        server.files["glove.6B.zip"] = zipped(vectors)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(server, vda, tmp_path):
    return lambda *more: vda("download", tmp_path / "root", *more, "--mirror", server.url)


def errors(result):
    return result[0], "", "".join(re.findall(r"^error: .*\n", result[2], re.MULTILINE))


def test_what_is_downloaded_passes_the_check_and_is_not_fetched_twice(
    server, download, vda, tmp_path
):
    assert download()[0] == 0
    status, out, _ = vda("check", tmp_path / "root")
    assert status == 0
    assert "train dialogs: 40 with 400 rounds" in out
    assert "images: 40 in train2014" in out
    assert not list(tmp_path.rglob("*.zip"))
    server.requests.clear()
    assert download()[0] == 0
    assert server.requests == []


def test_the_paper_preset_starts_from_glove_or_says_how_to(download, vda, tmp_path):
    def init(name, preset):
        status, out, _ = vda("init", tmp_path / name, "--preset", preset, "--data", root)
        assert status == 0
        return out, load_settings(tmp_path / name / "params.yaml").data.files.word_vectors

    root, vectors = tmp_path / "root", "glove.6B/glove.6B.300d.txt"
    download("vqa", "visdial")
    out, named = init("without", "paper")
    assert named is None
    assert f"`vda download {root} glove`" in out
    assert vectors in out
    assert download("glove")[0] == 0
    assert init("with", "paper")[1] == vectors
    out, named = init("narrower", "small")
    assert named is None
    assert f"left out: {vectors}, since model.embedding is 96" in out


@pytest.mark.parametrize("then", ["resumes", "has no ranges", "has another file"])
def test_an_interrupted_download_goes_on(server, download, scenes, tmp_path, then):
    server.cut[TRAIN], whole = 5000, (scenes / "visdial/visdial_1.0_train.json").read_bytes()
    assert_refused(errors(download("visdial")), "stopped after 5,000 of")
    assert not list(tmp_path.rglob("visdial_1.0_train.json"))
    server.cut, server.requests, server.ranges = {}, [], then != "has no ranges"
    if then == "has another file":
        server.files[TRAIN] = zipped({"visdial_1.0_train.json": (whole := b"[]")})
    assert download("visdial")[0] == 0
    assert server.requests == [(TRAIN, 5000 if then == "resumes" else 0)]
    assert next(tmp_path.rglob("visdial_1.0_train.json")).read_bytes() == whole


def test_a_dead_link_says_where_to_put_the_file(server, download, tmp_path):
    content, place = server.files.pop(TRAIN), tmp_path / "root" / TRAIN
    assert_refused(errors(download("visdial")), f"(Not Found). Put a whole copy at {place}")
    assert list(tmp_path.rglob("visdial_1.0_val.json"))
    place.write_bytes(content)
    assert download("visdial")[0] == 0
    assert place.exists()
    assert list(tmp_path.rglob("visdial_1.0_train.json"))


def test_a_file_put_there_by_hand_is_verified(download, tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/visdial_1.0_train_dense_sample.json").write_text("<html>")
    assert_refused(errors(download("visdial")), "not a whole .json file")


def test_an_address_and_a_checksum_of_the_users(server, download):
    content = server.files["elsewhere"] = server.files.pop(TRAIN)
    address = f"{TRAIN}={server.url}/elsewhere#sha256="
    assert_refused(errors(download("visdial", "--address", address + "0" * 64)), "SHA-256")
    assert download("visdial", "--address", address + hashlib.sha256(content).hexdigest())[0] == 0


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"<html>This link has expired</html>", "not a whole zip archive"),
        (zipped({"visdial_1.0_train.json": "abcdef"}).replace(b"abcdef", b"abcxef"), "Bad CRC"),
        (zipped({"visdial_1.0_train.json": "", "../../../out": ""}), "outside its folder"),
        (zipped({"other.json": ""}), "does not hold visdial_1.0_train.json"),
    ],
    ids=["page", "damaged", "escaping", "other"],
)
def test_a_wrong_archive_is_not_unpacked(server, download, tmp_path, content, text):
    server.files[TRAIN] = content
    assert_refused(errors(download("visdial")), text)
    assert not [*tmp_path.rglob("visdial_1.0_train.json"), *tmp_path.rglob("out")]


@pytest.mark.parametrize(
    ("mine", "in_the_way"),
    [
        ("visdial_1.0_train/notes.txt", "visdial_1.0_train"),
        ("visdial_1.0_train", "visdial_1.0_train"),
        (f".unfinished/{TRAIN}", f".unfinished/{TRAIN}"),
        (f".unfinished/{TRAIN}.source", f".unfinished/{TRAIN}.source"),
        (".unfinished/visdial_1.0_train/notes.txt", None),
    ],
)
def test_a_file_of_the_users_is_kept(server, download, tmp_path, mine, in_the_way):
    root = tmp_path / "root"
    (root / mine).parent.mkdir(parents=True)
    (root / mine).write_text("mine")
    result = errors(download("visdial"))
    assert (root / mine).read_text() == "mine"
    if in_the_way:
        assert_refused(result, f"{root / in_the_way} is in the way")
        assert (TRAIN, 0) not in server.requests
    else:
        assert result[0] == 0


def test_an_archive_put_there_by_hand_removes_no_other(server, download, tmp_path):
    (unfinished := tmp_path / "root/.unfinished").mkdir(parents=True)
    (unfinished / TRAIN).write_text("mine")
    (unfinished.parent / TRAIN).write_bytes(server.files[TRAIN])
    assert download("visdial")[0] == 0
    assert (unfinished / TRAIN).read_text() == "mine"


def test_a_link_to_a_disk_that_is_not_mounted_is_kept(download, tmp_path):
    (link := tmp_path / "root" / DENSE).parent.mkdir()
    link.symlink_to(tmp_path / "disk" / DENSE)
    assert_refused(errors(download("visdial")), f"{link} is in the way")
    assert link.is_symlink()


def test_a_file_that_arrives_during_its_download_is_kept(server, download, tmp_path):
    place = tmp_path / "root" / DENSE
    server.meanwhile = lambda name: name == DENSE and place.write_text('["mine"]')
    assert_refused(errors(download("visdial")), f"{place} is in the way")
    assert place.read_text() == '["mine"]'
    assert download("visdial")[0] == 0


def test_an_empty_folder_is_filled(download, tmp_path):
    (folder := tmp_path / "root/visdial_1.0_train").mkdir(parents=True)
    assert download("visdial")[0] == 0
    assert (folder / "visdial_1.0_train.json").exists()


@pytest.fixture
def silent(monkeypatch):
    """A host that takes a connection, and says nothing."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("vda.network.DEADLINE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as host:
        yield f"http://127.0.0.1:{host.getsockname()[1]}"


def test_a_silent_host_ends_the_download_with_one_cure(silent, vda, tmp_path):
    assert_refused(vda("download", tmp_path, "--mirror", silent), "set HTTPS_PROXY")


def test_a_silent_hub_counts_as_offline(silent, tmp_path):
    """In a process of its own, since the hub's library keeps its address from its import."""
    (tmp_path / "q.csv").write_text("image,question\na.png,why\n")
    script = "import vda.cli, vda.network; vda.network.DEADLINE = 0.2; vda.cli.main()"
    command = sys.executable, "-c", script, "predict", "q.csv", "--model", "nobody/nothing"
    said = sh(tmp_path, *command, status=2, HF_ENDPOINT=silent, no_proxy="127.0.0.1")
    assert "the hub is out of reach. Check the network" in said
