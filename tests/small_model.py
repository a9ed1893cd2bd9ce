"""A user's own dialog model, in a folder that needed no training. It says what it sees."""

from pathlib import Path

from vda.data.tokenizer import build_tokenizer
from vda.models.catalog import find
from vda.training.model_folder import Card, save_model

CODE = """
import os
import time
from pathlib import Path

import numpy as np
import torch
from echo_helper import SCALE

from vda.nn import DialogModel, Reading


class Echo(DialogModel):
    asks_for = ("strings", "pictures")
    depends_on = ("notes.txt",)
    is_slow = reads_options = True

    def forward(self, batch):
        with open("batches.log", "a") as log:
            print(len(batch.target), file=log)
        while Path("hold").exists():
            time.sleep(0.05)
        if len(Path("batches.log").read_text().split()) == int(os.environ.get("STOP_AT", 0)):
            if "STOP_BY" not in os.environ:
                raise KeyboardInterrupt
            os.kill(os.getpid(), int(os.environ["STOP_BY"]))
        light = np.mean(batch.pictures.images[0]) if batch.pictures else 255
        output = torch.full((*batch.target.shape, 1), SCALE * float(light))
        return Reading(output)

    def candidate_table(self, text):
        return None

    def score_candidates(self, output, table, batch):
        return (output - 128) * torch.arange(1, batch.options.shape[-1] + 1)
"""


def save_small_model(blind=False):
    """As `model` in the working folder. It answers "dark" or "light"."""
    Path("models").mkdir()
    Path("models/echo.py").write_text(CODE.replace(' "pictures"', "") if blind else CODE)
    Path("models/echo_helper.py").write_text("SCALE = 1\n")
    Path("notes.txt").write_text("notes")
    model = find("dialog", "echo", Path("models")).build({})
    card = Card("echo", {}, "none", ["dark", "light"], task="dialog")
    save_model(Path("model"), model, card, build_tokenizer(["why"], min_count=1, max_tokens=20))
