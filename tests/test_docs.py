"""The commands of the README and of the tutorial, run with tiny models, and the docs' links."""

import re
import shlex
from pathlib import Path

import pytest

from vda.scenes import example

from helpers import CHECKOUT, edit_params, rows, sh
from made_up import table
from random_vlm import save_random_tower

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *CHECKOUT.glob("docs/**/*.md")]


def steps(page):
    """Each command as its words, and each file that the reader is to save as a pair."""
    for kind, block in re.findall(r"```(sh|python)\n(.*?)```", (CHECKOUT / page).read_text(), re.S):
        if kind == "python":
            yield re.match(r"# (\S+)", block)[1], block
        else:
            yield from (
                shlex.split(line, comments=True) for line in re.split(r"\n|&&", block.strip())
            )


def shrink(project, tower):
    overrides = {"vda-plus": {"likeness": False}}
    changes = {
        "regions.weights": tower,
        "regions.least": 4,
        "regions.most": 4,
        "stages.shards": [0],
    }
    changes |= {"pretrain.epochs": 1, "pretrain.min_steps": None, "model.keep_regions": 2}
    edit_params(project, changes | {"model.overrides": overrides})


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_of_a_page_work_in_their_order(page, vda, vlms, tmp_path, monkeypatch):
    (tmp_path / "start").mkdir()
    monkeypatch.chdir(tmp_path / "start")
    monkeypatch.setattr(example, "IMAGES", {"train": 12, "test": 4})
    typed = iter(["what color is the circle", ""])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    tiny = {
        f"HuggingFaceTB/SmolVLM-{s}-Instruct": vlms[k]
        for s, k in (("256M", "idefics3"), ("500M", "llava"))
    }
    for step in steps(page):
        match step:
            case (name, code) if isinstance(step, tuple):
                Path(name).write_text(code)
            case ["source", ".venv/bin/activate"]:
                pass
            case ["make", *_]:  # whose own commands the other tests run
                assert sh(CHECKOUT, *step, "--dry-run", "--always-make")
            case ["cd", folder]:
                monkeypatch.chdir(folder)
            case ["snakemake", *_]:
                shrink(Path(), save_random_tower(tmp_path / "tower"))
                sh(".", *step)
            case ["vda", "test", *words]:
                words += ["--model", vlms["idefics3"]] * ("--model" not in words)
                status, _, said = vda("test", *(tiny.get(w, w) for w in words), "--max-tokens", 2)
                assert status == 0, said
                output = words[words.index("--output") + 1] if "--output" in words else "results"
                models = {row["model"] for row in table(folder=output)}
                assert len(models) == words.count("--model")
            case _:
                status, _, said = vda(*step[1:])
                assert (step[0], status) == ("vda", 0), said
    assert "vda" in {row["model"] for row in rows(Path(), "table1.csv")}
    assert (tmp_path / "start/results/index.html").exists()


def test_make_begins_with_the_first_result_of_the_readme():
    first = next(step for step in steps("README.md") if step[:2] == ["vda", "test"])
    planned = sh(CHECKOUT, "make", "--dry-run")
    assert planned.index(" ".join(first)) < planned.index("minutes") < planned.index("snakemake")


def test_every_link_leads_to_a_file_and_to_a_heading():
    def headings(page):
        found = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in found}

    broken = []
    for page in PAGES:
        for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (heading and heading not in headings(target)):
                broken.append(f"{page.name}: {name}#{heading}")
    assert not broken
