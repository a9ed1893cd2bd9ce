"""Driving the product as users do, and building small models."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from threading import Thread

import torch

from vda.models.blueprint import Blueprint
from vda.nn import VqaModel

CHECKOUT = Path(__file__).parents[1]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TABLES = ("table1.csv", "table2.csv", "table3.csv")
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


def sh(folder, *command, status=0, **environment):
    """Run a command, check its exit status, and return all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=ENVIRONMENT | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout[-4000:]
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(model, image, saved):
    """The address of the chat page, which this process serves."""
    from werkzeug.serving import make_server  # here, since the GPU tests run without it

    from vda.inference.web import application

    server = make_server("127.0.0.1", 0, application(model, image, None, saved), threaded=True)
    Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


def assert_refused(result, text):
    status, _, errors = result
    assert status == 2
    [message] = errors.splitlines()
    assert text in message, message


def suggested(message):
    """The flags that a refusal prints: all that go together, or else the first of a choice."""
    flags = re.findall(r"""--(?:column|test-where) (?:'[^']+'|"[^"]+"|\S*[^\s.,;])""", message)
    assert flags, message
    return shlex.split(" ".join(flags if "Probably" in message else flags[:1]))


def run_in_process(vda):
    """Each job that is due in the working folder's project. Returns all that they said."""
    from vda.pipeline.receipts import is_current
    from vda.pipeline.table import planned
    from vda.settings.loading import load_settings

    said, plan = "", planned(load_settings())
    for job in (job for job in plan.jobs if not is_current(plan, job)):
        status, _, errors = vda(*job.command.split())
        assert status == 0, errors
        said += errors
    return said


def jobs_run(output):
    """What the jobs of a run said that they wrote, even amid one of the runner's own lines."""
    return set(re.findall(r"wrote (\S+)\n", output))


def copy_project(project, destination):
    return Path(shutil.copytree(project, destination / "project", symlinks=True))


def copy_package(destination):
    """To edit. With its parent as PYTHONPATH, it takes the place of the installed one."""
    (root := destination / "checkout").mkdir()
    for path in CHECKOUT.iterdir():
        if path.name != "src":
            (root / path.name).symlink_to(path)
    return Path(shutil.copytree(CHECKOUT / "src/vda", root / "src/vda"))


def commit(project):
    sh(project, "git", "add", "--all")
    sh(project, "git", "commit", "--message", "Record the run")


def rewrite(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def edit_params(project, changes):
    from ruamel.yaml import YAML  # here, since the GPU tests run without it

    yaml = YAML()
    params = yaml.load(project / "params.yaml")
    for key, value in changes.items():
        *sections, last = key.split(".")
        reduce(lambda node, name: node[name], sections, params)[last] = value
    yaml.dump(params, project / "params.yaml")


def tables(project):
    return {name: (project / "reports" / name).read_text() for name in TABLES}


def rows(project, table):
    with (project / "reports" / table).open() as file:
        return list(csv.DictReader(file))


def workbook(rows):
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def write_official_cp(root):
    """VQA-CP's two files, which test every third question. Returns the questions by side."""
    every = [
        question
        for path in sorted(root.glob("vqa/*_questions.json"))
        for question in json.loads(path.read_text())["questions"]
    ]
    sides = {"test": every[::3], "train": every[1::3] + every[2::3]}
    for side, records in sides.items():
        (root / f"vqacp_v2_{side}_questions.json").write_text(json.dumps(records))
    return sides


def write_parallel(root):
    """Numbers, digit by digit, in German and in English."""
    root.mkdir()
    digits = {
        "de": "null eins zwei drei vier fünf sechs sieben acht neun",
        "en": "zero one two three four five six seven eight nine",
    }
    for side, numbers in (
        ("train", range(1, 9000, 7)),
        ("val", range(2, 900, 70)),
        ("test", range(3, 900, 70)),
    ):
        for language, words in digits.items():
            lines = (
                " ".join(words.split()[int(d)] for d in str(n)).capitalize() + ".\n"
                for n in numbers
            )
            (root / f"{side}.{language}").write_text("".join(lines))
    return root


def build(kind, world, **changes):
    """A small model of any kind, with no zero-initialized layer left to hide a dependence."""
    torch.manual_seed(0)
    offered = {
        "words": world.tokenizer.get_vocab_size(),
        "answers": len(world.split.answers),
        "region_width": world.store.width,
        "question_types": len(set(world.questions.question_types)),
        **{"text_encoder": None, "fine_tune": False, "blocks": 1, "heads": 2},
        **{"embedding": 8, "width": 16, "layers": 1, "keep_regions": 3, "dropout": 0.1},
        **{"club_weight": 1.0, "beta": 0.5, "beta_ramp": 0.5, "gamma": 0.4},
        **{"p_min": 0.01, "p_max": 0.8, "draws": 25, "kl_weight": None, "echo": True},
    }
    keep_zeros = changes.pop("keep_zeros", False)
    model = (kind if isinstance(kind, Blueprint) else Blueprint(kind)).build(offered | changes)
    if isinstance(model, VqaModel):
        model.study(world.question_batches)
    for weights in model.parameters():
        if not keep_zeros and not weights.any():
            torch.nn.init.normal_(weights, std=0.3)
    return model.eval()
