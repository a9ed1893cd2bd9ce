"""How a reply is read, for each kind of true answer, and the published rules."""

from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from vda.errors import InputError
from vda.metrics.vqa import accuracy
from vda.scoring import sentences
from vda.scoring.published import anls, edit_distance, relaxed
from vda.scoring.rules import Rule, rule_for
from vda.scoring.scorer import Truth, mark, summary

from grading import judged

RIGHT, WRONG, UNREAD = "right", "wrong", "unread"
FRUIT = ("apple", "green pear", "pear", "vitamin C", "none of these")


def marked(reply, *answers, question="", options=(), metric="auto"):
    rule = rule_for(metric, [answers], official=False)
    return mark([reply], [Truth(answers, question, options)], rule)[0]


def verdicts(truth, question="", options=(), **replies):
    """Compares whole dictionaries, so that a failure shows every misread reply."""
    expected = {reply: verdict for verdict, some in replies.items() for reply in some.split(" | ")}
    marks = {reply: marked(reply, truth, question=question, options=options) for reply in expected}
    found = {r: UNREAD if m.unread else {1: RIGHT, 0: WRONG}[m.score] for r, m in marks.items()}
    assert found == expected


def test_an_option_is_named_by_its_letter_or_its_text():
    verdicts(
        "green pear",
        options=FRUIT,
        right="B | b | (B) | B. | b) | **B** | B. green pear | b. green pear | (B) green pear"
        " | Answer: B | answer: b | The answer is (B). | The correct option is B, a green pear."
        " | green pear | Green pear. | It is a green pear. | I think B | B, not A | \\boxed{B}"
        " | A looks close, but the answer is B. | A green pear | <answer>B</answer>"
        " | <think>A or C?</think>B | Option B is right because an apple is red."
        " | B. green pear\nAn apple would be rounder. | **Answer:** B | The answer is: B"
        " | It is not an apple, it is a green pear.",
        wrong="A | (C) | pear | It is a pear. | D. vitamin C | It has vitamin C. | Answer: A"
        " | B is tempting. Final answer: C | none of these",
        unread="A or B | B. apple | A. apple\nB. green pear\nC. pear | an apple or a green pear"
        " | Not B | I cannot tell. | A banana | F | B and C | The answer is A or B. | ",
    )


def test_options_may_stand_in_the_question_or_be_unknown():
    asked = "Which is it?\n(A) a cat\n(B) a dog\nAnswer with a letter."
    verdicts("B", asked, right="B | a dog | B. a dog", wrong="A | cat", unread="a cow")
    verdicts("A", right="A | (A) | A. red | Answer: A", wrong="B | B. red", unread="A dog | A+")


def test_options_that_are_numbers_or_yes_and_no():
    verdicts(
        "3", options=("2", "3", "4"), right="B | 3 | three | There are 3. | 3.0", wrong="2 | C"
    )
    verdicts(
        "No", options=("Yes", "No"), right="B | no | No, it is not. | False", wrong="Yes, it is."
    )


def test_yes_or_no():
    verdicts(
        "yes",
        "Is the car red?",
        right="Yes | YES! | True | Yes, it has no other colour. | yeah | I think so. | It is."
        " | The car is red. | The answer is yes. | It has red paint, so yes. | **Yes**, it is.",
        wrong="No. | False | No, it is blue. | The car is not red. | It isn't. | I don't think so."
        " | Nope | Not really.",
        unread="Yes and no | yes or no | yes/no | Maybe. | No idea."
        " | I can't tell if the car is red."
        " | The car is blue. | Is the car red? | Yesterday | I am not sure. | 1 | Yes. No.",
    )
    verdicts(
        "False", "any people", right="no | No people. | There are no people.", wrong="Yes, two."
    )


def test_a_number():
    verdicts(
        "2",
        "How many dogs are in photo 7?",
        right="2 | 2.0 | two | Two. | There are two. | 2 dogs | Photo 7 has two dogs. | +2"
        " | Two, not three. | There are two dogs, and one of them is black. | Answer: 2",
        wrong="3 | 12 | 2.5 | -2 | twenty-two | There are no dogs. | 2 million | two hundred",
        unread="2 or 3 | 2-3 | Not two. | More than 2 | at least two | <2 | many | 2nd | 1\n2\n3",
    )
    verdicts(
        "0", right="zero | None. | There are no dogs. | 0.0", wrong="one", unread="no | No idea"
    )
    verdicts("1,250", right="1250 | $1,250.00 | about 1250 kg", wrong="1.25 | 125")
    verdicts("12.5%", right="12.5 | 12.50 percent", wrong="12% | 125%")
    verdicts("17.3", "How much, in millions?", right="17.3 million", wrong="17.3 billion")
    verdicts("105", right="one hundred five", wrong="one hundred")


def test_a_short_text():
    verdicts(
        "dog",
        "What animal is on the sofa?",
        right="Dog. | a dog | It is a dog. | It's a small brown dog. | The animal is a dog."
        " | There is a dog on the sofa. | A dog is lying on the sofa. | A dog, not a cat."
        " | It is not a cat, but a dog. | In the image, a dog sits on it. | **dog**"
        " | A dog with no collar. | I see a dog and it is asleep.",
        wrong="cat | Not a dog | It isn't a dog. | a dog or a cat | a cat and a dog"
        " | dog, cat, bird"
        " | hot dog | It is a hot dog. | dog house | hotdog | dogma | Is it a dog?"
        " | There is no dog."
        " | I can't tell whether it is a dog. | A cat, not a dog. | A dog is not visible."
        " | dog\ncat\nbird | A dog and a cat are playing. | dog/cat",
    )
    verdicts(
        "red",
        "What colour is it?",
        right="The bus is red. | A red bus. | dark red | It is red and shiny.",
        wrong="red and blue | It is blue. | It is orange red. | red, white and blue",
    )
    verdicts(
        "cat",
        "Is the cat or the dog larger?",
        right="The cat is larger than the dog.",
        wrong="The dog is larger than the cat. | The cat sits with the dog.",
    )
    verdicts("garbage_bin", right="garbage bin | It is the garbage-bin.", wrong="bin | garbage")
    verdicts("2 kg", right="2kg | two kg | It is 2.0 kg.", wrong="2 g | 12 kg")


@pytest.mark.parametrize("metric", ["by-kind", "exact"])
def test_marks_that_carry_meaning_count(metric):
    different = [("A+", "A-"), ("vitamin A", "vitamin"), ("vitamin", "vitamin A"), ("-5", "5")]
    different += [("<5", ">5"), ("C++", "C#"), ("1.5", "15"), ("1,5", "15"), ("1/2", "1 2")]
    different += [("A", "the"), ("7", "007"), ("不是猫", "猫"), ("3:30", "3"), ("[1, 2]", "[2, 1]")]
    same = [
        ("yes", "Yes."),
        (" Two  dogs", "2 dogs"),
        ("twelve", "12"),
        ("猫。", "猫"),
        ("a+", "A+ ."),
    ]
    assert [pair for pair in different if marked(*pair, metric=metric).score] == []
    assert [pair for pair in same if marked(*pair, metric=metric).score < 1] == []


def test_a_sentence_is_graded_by_what_it_adds_to_its_question():
    def grade(reply, truth="The man is holding an umbrella.", asked="What is the man holding?"):
        return marked(reply, truth, question=asked).score

    assert grade("An umbrella.") == grade("He has an umbrella") == 1
    assert grade("The man is holding a parasol.") > grade("The man is holding a sandwich.")
    assert grade("The man is holding a sandwich.") < 0.25
    assert grade("The man is holding something.") < 0.25
    assert grade("He is not holding an umbrella.") == 0
    assert grade("There are three of them.", "There are two of them.", "How many?") == 0
    assert grade("The bus is blue.", "The bus is red.", "What colour?") == 0
    assert grade("Yes.", "Yes, it is a sunny day.", "Is it sunny?") == 1
    assert grade("No, it is a sunny day.", "Yes, it is a sunny day.", "Is it sunny?") == 0
    assert grade("I am not sure.", "can't tell", "Is it sunny?") == 1
    one = marked("the dog sleeps here", "The dog is asleep here.")
    assert one.f1 == pytest.approx(2 * 2 / (3 + 4))
    assert summary([one, marked("no", "yes")], ["other", "yes/no"])["likeness"] == 100 * one.score


def test_the_grading_of_sentences_agrees_with_people(real_data):
    pairs, accepted, rounds = judged(real_data)
    assert len({*rounds}) == 60
    assert roc_auc_score(accepted, sentences.likeness(pairs)) > 0.88


def test_without_its_encoder_no_other_rule_is_taken_in_silence(monkeypatch, tmp_path):
    monkeypatch.setattr(sentences, "ENCODER", str(tmp_path))
    monkeypatch.setattr(sentences, "_encoder", cache(sentences._encoder.__wrapped__))
    assert marked("a dog", "dog").score == 1
    with pytest.raises(InputError, match="choose the rule exact"):
        marked("It is a sofa.", "It is a couch.")


@given(st.lists(st.sampled_from(["cat", "dog", "cow"]), min_size=4, max_size=12))
def test_votes_count_as_in_vqa_however_the_reply_is_worded(answers):
    assert marked("It is a cat.", *answers).score == pytest.approx(accuracy("cat", answers))


@pytest.mark.parametrize("people", range(1, 11))
def test_an_answer_that_everyone_gave_scores_in_full(people):
    assert [marked(said, *["yes"] * people).score for said in ("Yes", "no")] == [1, 0]


def test_lists_are_votes_only_where_people_agree():
    spellings, votes = [["1kg", "1 kg"], ["2kg"]], [["a", "a", "b"], ["c", "d", "e"]]
    assert rule_for("auto", spellings, official=False) == Rule("by-kind", "any")
    assert rule_for("auto", votes, official=False) == Rule("by-kind", "votes")
    assert rule_for("auto", votes, official=True) == Rule("vqa", "votes")
    scores = [marked("b", *votes[0], metric=name).score for name in ("any", "exact", "vqa")]
    assert scores == pytest.approx([1, 1 / 3, 1 / 3])


def test_relaxed_accuracy():
    right = [
        ("104.9", "100"),
        ("95", "100"),
        ("50%", "0.5"),
        ("YES", "yes"),
        ("0", "0"),
        ("2010", "2019"),
    ]
    wrong = [("105.1", "100"), ("50", "50%"), ("0.0", "0"), ("yes.", "yes"), ("1,000", "1000")]
    assert [relaxed(*pair) for pair in right + wrong] == [1] * len(right) + [0] * len(wrong)


def test_anls_by_hand():
    assert anls("sitting", "Kitten") == pytest.approx(1 - 3 / 7)
    assert (anls("ab", "ax"), anls("abc", "axy"), anls("", "a")) == (0.5, 0, 0)
    assert marked("cocacola", "Pepsi", "Coca Cola", metric="anls").score == pytest.approx(8 / 9)


@given(st.text("ab", max_size=6), st.text("ab", max_size=6))
def test_the_edit_distance_by_its_definition(one, other):
    def least(a, b):
        if not (a and b):
            return len(a + b)
        return min(least(a[1:], b) + 1, least(a, b[1:]) + 1, least(a[1:], b[1:]) + (a[0] != b[0]))

    assert edit_distance(one, other) == least(one, other)


@given(st.text(max_size=40), st.sampled_from(["yes", "2", "dog", "pear", "B", "?", "a"]))
def test_any_reply_can_be_scored(reply, truth):
    assert marked(reply, truth, options=FRUIT * (truth == "pear")).score in (0, 1)
