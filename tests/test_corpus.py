from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from candidate_leak import leaks
from hypothesis import given
from hypothesis import strategies as st

from vda.data.candidates import with_candidates
from vda.data.changing_priors import changing_priors
from vda.data.dialogs import Dialogs
from vda.data.noise import corrupt_history
from vda.data.split import Split, make_split
from vda.data.tokenizer import UNKNOWN, build_tokenizer, encode
from vda.datasets.visdial import Dialog, DialogFile, Round
from vda.datasets.vqa import read_annotations
from vda.errors import InputError
from vda.metrics.vqa import accuracy, normalize
from vda.settings import schema
from vda.settings.loading import defaults
from vda.stages import split as split_stage

GROUPS = st.tuples(st.sampled_from(["is the", "how many", "what is the"]), st.sampled_from("abcde"))


def sides(groups, in_test):
    return (
        {g for g, t in zip(groups, in_test, strict=True) if t == side} for side in (False, True)
    )


@given(st.lists(GROUPS, min_size=1, max_size=80), st.integers(0, 5))
def test_the_strict_cp_split_shares_no_group(groups, seed):
    train, test = sides(groups, changing_priors(groups, seed, crossover=0))
    assert test
    assert not train & test


def test_the_cp_split_of_real_questions_tests_a_third_and_covers_its_words(real_data):
    notes = read_annotations(real_data / "text-only/vqa/v2_mscoco_train2014_annotations.json.gz")
    groups = [(note.question_type, normalize(note.consensus)) for note in notes.values()]
    in_test = changing_priors(groups, seed=0, crossover=0)
    train, test = sides(groups, in_test)
    assert not train & test
    assert 1 / 3 <= in_test.mean() < 0.4
    trained = {word for group in train for word in " ".join(group).split()}
    covered = [set(" ".join(group).split()) <= trained for group in np.array(groups)[in_test]]
    assert np.mean(covered) > 0.9


def test_crossover_moves_its_share_of_each_group():
    groups = [(kind, answer) for kind in "ab" for answer in "xyz" for _ in range(100)]
    moved = changing_priors(groups, 0, crossover=0.02) != changing_priors(groups, 0, crossover=0)
    assert moved.reshape(6, 100).sum(axis=1).tolist() == [2] * 6


@pytest.mark.parametrize("name", ["v2", "cp"])
def test_a_split_loses_no_question_and_takes_its_answers_from_training(world, name):
    questions = world.questions
    split = make_split(
        questions, name, seed=0, crossover=0, held_out=0.1, shifted=0.2, min_answer_count=9
    )
    assert sorted([*split.train, *split.held_out, *split.shifted, *split.test]) == list(
        range(len(questions.ids))
    )
    pictures = np.array(questions.pictures)
    assert not set(pictures[split.train]) & set(pictures[split.held_out])
    counts = Counter(questions.answer_texts[answer] for answer in questions.consensus[split.train])
    assert set(split.answers) == {answer for answer, n in counts.items() if n >= 9} != set(counts)


def test_a_soft_target_is_the_accuracy_that_its_answer_would_earn(world):
    batch = next(iter(world.question_batches))
    people = [world.questions.human_answers(row) for row in world.split.train[:32]]
    expected = [[accuracy(answer, said) for answer in world.split.answers] for said in people]
    np.testing.assert_allclose(batch.targets, expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_noise_touches_only_what_the_method_allows(world, seed):
    clean = world.dialogs
    noisy = corrupt_history(clean, world.tokenizer, seed=seed, rounds=range(1, 3), max_words=2)
    for name in vars(clean).keys() - {"turns", "texts", "tokens", "false"}:
        assert np.array_equal(getattr(clean, name), getattr(noisy, name)), name
    assert noisy.texts[: len(clean.texts)] == clean.texts
    assert np.array_equal(noisy.tokens[: len(clean.texts)], clean.tokens)
    assert np.array_equal(noisy.tokens[2:], encode(world.tokenizer, noisy.texts[2:]))

    def words(dialogs, d, r):
        return " ".join(dialogs.texts[row] for row in dialogs.turns[d, r]).split()

    for d in range(12):
        pairs = [list(zip(words(clean, d, r), words(noisy, d, r), strict=True)) for r in range(10)]
        new = {r: [b for a, b in turn if a != b] for r, turn in enumerate(pairs)}
        touched = [r for r in new if new[r]]
        assert len(touched) in (1, 2)
        assert 9 not in touched
        assert all(len(new[r]) <= 2 for r in touched)
        assert all(world.tokenizer.token_to_id(word) > UNKNOWN for r in touched for word in new[r])
        assert noisy.after_a_false_turn[d].tolist() == [r > touched[0] for r in range(10)]


def test_a_batch_holds_the_caption_then_the_earlier_turns(world):
    batch, dialog = next(iter(world.dialog_batches)), world.data.dialogs["val"].dialogs[2]
    entries = [dialog.caption] + [f"{turn.question} {turn.answer}" for turn in dialog.rounds[:-1]]

    def read(tokens):
        return [world.tokenizer.decode(row[row != 0].tolist()) for row in tokens]

    assert read(batch.history.tokens[2]) == entries
    true = batch.options[2, range(10), batch.target[2]]
    assert read(batch.candidates.tokens[true]) == [turn.answer for turn in dialog.rounds]


@pytest.mark.parametrize(("negatives", "count"), [(None, 100), (7, 8), (500, 100)])
def test_a_training_batch_keeps_the_true_answer_among_distinct_options(world, negatives, count):
    batches = replace(world.dialog_batches, negatives=negatives)
    batch, whole = (batches.batch(np.arange(12), r) for r in (np.random.default_rng(0), None))

    def true(b):
        return b.candidates.tokens[b.options.take_along_dim(b.target[..., None], -1)].sum(-1)

    assert (true(batch) == true(whole)).all()
    assert {len(set(row)) for row in batch.options.flatten(0, 1).tolist()} == {count}


def bare_file(pairs):
    dialogs = [Dialog(n, "", [Round(q, a, None, None)]) for n, (q, a) in enumerate(pairs)]
    return DialogFile(Path("train.jsonl"), "", [], dialogs)


def test_built_candidates_hold_the_true_the_similar_and_the_popular_answers():
    pairs = [(f"what color is thing{n}", f"color {n}") for n in range(40)]
    pairs += [(f"how old{n}", f"age {n}") for n in range(400)] + [("sunny", "yes")] * 9
    file = with_candidates(bare_file(pairs), bare_file(pairs), seed=0)
    turns = [dialog.rounds[0] for dialog in file.dialogs]
    assert all(len(set(turn.options)) == 100 for turn in turns)
    assert all(file.answers[turn.options[turn.gt_index]] == turn.answer for turn in turns)
    assert {file.answers[n] for n in turns[0].options} >= {
        "yes",
        *(f"color {n}" for n in range(40)),
    }
    assert len({turn.gt_index for turn in turns}) > 90


def test_wrong_candidates_come_from_the_other_dialogs_of_the_same_file():
    def dialogs(side, count):
        rounds = [
            [Round("what", f"{side} {d} {r}", None, None) for r in range(5)] for d in range(count)
        ]
        return DialogFile(
            Path(side), "", [], [Dialog(d, "", some) for d, some in enumerate(rounds)]
        )

    def sources(count):
        file = with_candidates(dialogs("test", count), dialogs("train", 100), seed=0)
        offered = [file.answers[n].split() for n in file.dialogs[0].rounds[3].options]
        assert [r for side, d, r in offered if (side, d) == ("test", "0")] == ["3"]
        return Counter(side for side, _, _ in offered)

    assert sources(40) == {"test": 70, "train": 30}  # training gives only the popular answers
    assert sources(3) == {"test": 11, "train": 89}


def test_built_candidates_give_away_no_more_than_the_official_ones(real_data):
    (_, official), *built = leaks(real_data, (300,))
    assert len(built) == 2
    for _, found in built:
        assert found.gain.effect < official.gain.interval.high + 1.96 * found.gain.error
        assert found.new_wrong - found.new_true == pytest.approx(
            official.new_wrong - official.new_true, abs=6
        )


def test_with_few_answers_the_candidates_are_those_there_are():
    file = bare_file([("?", "yes"), ("", "no"), ("!", "maybe")])
    assert with_candidates(file, file, seed=0).option_counts == {3}


def test_the_tokenizer_treats_vqa_and_visdial_wording_alike():
    tokenizer = build_tokenizer(["isn't it red", "isn't it red, rare"], min_count=2, max_tokens=4)
    vqa, visdial, rare, empty, long = encode(
        tokenizer, ["Isn’t it RED?", "isn't it red", "rare <pad>", "", "it " * 9]
    )
    assert vqa.tolist() == visdial.tolist() == [2, 3, 4, 0]
    assert rare.tolist() == [UNKNOWN] * 4
    assert empty.tolist() == [UNKNOWN, 0, 0, 0]
    assert long.tolist() == [3] * 4


def test_a_corpus_comes_back_as_it_was_saved(world, tmp_path):
    world.dialogs.save(tmp_path / "dialogs")
    np.testing.assert_equal(vars(Dialogs.load(tmp_path / "dialogs")), vars(world.dialogs))


def test_a_corpus_of_another_version_is_refused(world, tmp_path):
    world.dialogs.save(tmp_path / "dialogs")
    (tmp_path / "dialogs.json").write_text("{}")
    with pytest.raises(InputError, match="Run the pipeline again"):
        Dialogs.load(tmp_path / "dialogs")


def test_the_seeds_take_the_versions_of_a_rebuilt_split_in_turn(world, tmp_path):
    world.questions.save(tmp_path / "questions")
    settings = schema.Split(**defaults()["split"] | {"versions": 3})

    def tested(name):
        (out := tmp_path / name).mkdir()
        split_stage.run(out, tmp_path, name, settings)
        return [tuple(Split.of_seed(out, seed).test) for seed in range(4)]

    rebuilt = tested("cp")
    assert (len({*rebuilt}), rebuilt[3]) == (3, rebuilt[0])
    assert len({*tested("v2")}) == 1
