"""Put answers from another source into the history, and read which turns pronouns refer to."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from vda.data.antecedents import Antecedents
from vda.data.dialogs import REPORTED, Dialogs, reported_sets, tokenize_dialogs
from vda.data.noise import with_answers
from vda.datasets.extra_files import answers_in, read_answers, usable
from vda.datasets.vispro import Pronoun, read_vispro
from vda.errors import InputError
from vda.files import load_json
from vda.progress import say
from vda.settings.schema import Companions


def run(out: Path, corpus: Path, pictures: Path, named: Companions) -> None:
    if not (sets := reported_sets(corpus)):
        return
    tokenizer = Tokenizer.from_file(str(corpus / "tokenizer.json"))
    if named.answers:
        file = read_answers(Path(named.answers))
        for name, dialogs in sets.items():
            found, asked = answers_in(file, dialogs.spoken()), dialogs.asked.sum()
            counts = f"{len(found):,} of the {asked:,}"
            if 2 * len(found) >= asked:
                say(f"{file.path.name} answers {counts} questions")
                with_answers(dialogs, tokenizer, found).save(out / name)
            elif name == REPORTED:
                raise InputError(
                    f"{file.path} answers only {counts} test questions. Name a file with the "
                    "same images and the same questions."
                )

    dialogs, source = sets[REPORTED], "the data's references"
    marks = [[Pronoun(r, {n}) for r, n in enumerate(row) if n >= 0] for row in dialogs.needs]
    if named.pronouns:
        file, marks = read_vispro(Path(named.pronouns))
        trained = Dialogs.load(corpus / "train_dialogs").spoken()
        kept = usable(file, trained, load_json(pictures / "keys.json"))
        say(kept.note)
        file = file._replace(dialogs=[file.dialogs[n] for n in kept.rows])
        dialogs, source = tokenize_dialogs(file, kept.pictures, tokenizer, {}, {}), file.path.name
        marks = [marks[n] for n in kept.rows]
    antecedents = Antecedents.of(marks, dialogs.asked.shape[1], source)
    if np.any(antecedents.marked):
        antecedents.save(out / "antecedents")
        dialogs.save(out / "pronoun_dialogs")
