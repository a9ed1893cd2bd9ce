"""What a reply says: which option, yes or no, which number, or whether it gives a text.

None stands for a reply that cannot be read, since it gives no such answer or several.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from string import ascii_uppercase

from vda.metrics.vqa import plain
from vda.scoring.english import (
    ARTICLES,
    AUXILIARIES,
    COLOURS,
    DENYING,
    LOOKS,
    NO,
    PREPOSITIONS,
    PRONOUNS,
    SCALES,
    VERBS,
    YES,
    Tokens,
    bare,
    content,
    is_number,
    is_verb,
    split_at,
    stems,
    tokens,
    words,
)

LONGEST = 4000  # characters of a reply that are read; of a longer one, both ends
_CLAUSES = words(", ; . ! ( ) and but because so")
_THOUGHT = re.compile(r"(?s)^.*</think>")
_MARKED = re.compile(r"(?s)<answer>(.*?)</answer>|\\boxed\{(?:\\text\{)?([^{}]*)")
_STATED = re.compile(
    r"(?i)(?<!wrong )(?<!incorrect )\b(?:answer|(?:correct|right|best) (?:option|choice))"
    r"(?:\s+(?:is|would be|should be)\b\s*:?|\s*[:=])\s*(?=\S)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?。])(?<!^\w\.)(?<![\s(]\w\.)\s+|\s*\n\s*")
_BARE_LETTER = re.compile(r"(?i)[(\[]?([a-z])[)\]]?[.:]?")
_LETTER = re.compile(
    r"""\(([A-Za-z])\) | ^([a-z])[.):](?!\w) | \b(?i:option|choice|letter)\s+([A-Za-z])\b
      | (?<![\w'’°.+-]) ([B-HJ-Z] | [AI](?!\s+(?!(?:is|or|and|because)\b)[^\W_]))
        (?![\w'’+-]|\.\w)""",
    re.VERBOSE,
)
_UNSURE = re.compile(
    r"\b(not (really |be )?(tell|sure|know|say|determined?|certain|clear|possible to|able to)"
    r"|can not (really )?see(?! any)|no (idea|clue|way|one knows)|unsure|unclear|unknown|uncertain"
    r"|(hard|difficult|impossible|unable) to|depends)\b"
)
_BOUND = re.compile(r"(^| )([<>≤≥]( =)?|over|under|above|below|least|most|up to)( [$€£])?$")
_OPEN_QUESTION = words("what which who whose where when why how")


def answer_in(reply: str) -> str:
    """The last answer that a reply declares, or else all of it, without reasoning and markup."""
    text = _THOUGHT.sub("", reply)
    text = text if len(text) <= LONGEST else f"{text[: LONGEST // 2]}\n{text[-LONGEST // 2 :]}"
    if marked := _MARKED.findall(text):
        text = "".join(marked[-1])
    text = re.sub(r"\*\*|__|`|^\*|\*$|^\$(?=.*\$$)|\$$", "", text.strip()).strip()
    if stated := [*_STATED.finditer(text)]:
        return _SENTENCE_END.split(text[stated[-1].end() :])[0]
    return text


def _sentences(reply: str) -> list[Tokens]:
    """The reply's sentences that assert something, which a question does not."""
    found = [tokens(part) for part in _SENTENCE_END.split(reply) if part]
    return [part for part in found if part and (part[-1] != "?" or len(bare(part)) == 1)]


def is_unsure(text: Tokens) -> bool:
    return bool(_UNSURE.search(" ".join(text)))


def asserted(text: Tokens) -> Iterator[int]:
    """The positions of tokens that are not denied, as in "not a dog" or "a dog is not there"."""
    start = 0
    for clause in split_at(text, _CLAUSES):
        opens = start == 0 and clause[:1] == ("no",) and {*clause[1:2]} & PRONOUNS  # "no it is red"
        end = next((n for n, t in enumerate(clause) if t in DENYING and (n or not opens)), None)
        if end and clause[end] == "not" and clause[end - 1] in VERBS:
            end = 0
        yield from range(start, start + len(clause[:end]))
        start += len(clause)


def _mentions(text: Tokens, phrase: Tokens) -> Iterator[range]:
    """Where `phrase` occurs in `text`, allowing articles and punctuation between its words."""
    places = [n for n in range(len(text)) if text[n] in phrase or bare((text[n], "x")) != ("x",)]
    for first in range(len(places) - len(phrase) + 1) if phrase else ():
        if tuple(text[n] for n in places[first : first + len(phrase)]) == phrase:
            yield range(places[first], places[first + len(phrase) - 1] + 1)


def letter_of(reply: str, count: int) -> int | None:
    """The position of the option whose letter is the whole reply."""
    found = _BARE_LETTER.fullmatch(reply.strip())
    place = ascii_uppercase.find(found[1].upper()) if found else -1
    return place if 0 <= place < count else None


def option_named(reply: str, options: Sequence[str]) -> str | None:
    """The text of the only option that the reply names, by its letter or by that text."""
    if (place := letter_of(reply, len(options))) is not None:
        return options[place]
    for same in plain, lambda text: bare(tokens(text)):
        if len(equal := {text for text in options if text and same(text) == same(reply)}) == 1:
            return equal.pop()
    parts = [part for part in _SENTENCE_END.split(reply) if part]
    by_letter = [_options_by_letter(part, options) for part in parts]
    # An explanation may speak of the other options in words.
    parts = [part for part, some in zip(parts, by_letter, strict=True) if some] or parts
    said = (re.split(r"(?i)\b(?:because|since)\b", part)[0] for part in parts)
    named = {
        text
        for some in (*by_letter, *(_options_by_text(s, options) for s in said))
        for text in some
    }
    return named.pop() if len(named) == 1 else None


def _options_by_letter(sentence: str, options: Sequence[str]) -> set[str]:
    for text in sorted(options, key=len, reverse=True):  # the C of "vitamin C" is no letter
        if len(text) > 1 and _LETTER.search(text):
            sentence = re.sub(rf"(?i)(?<!\w){re.escape(text)}(?!\w)", "...", sentence)
    marked = tokens(_LETTER.sub(lambda m: f" §{''.join(m.groups('')).upper()}§ ", sentence))
    letters = (marked[n + 1] for n in asserted(marked) if marked[n : n + 3 : 2] == ("§", "§"))
    places = (letter_of(letter, len(options)) for letter in letters)
    return {options[place] for place in places if place is not None}


def _options_by_text(sentence: str, options: Sequence[str]) -> set[str]:
    """The options that a sentence names by text. Of "light blue" and "blue", the longer counts."""
    text, taken, found = tokens(sentence), set[int](), set[str]()
    stands = {*asserted(text)}
    for option in sorted((o for o in options if len(o) > 1 or o.isdigit()), key=len, reverse=True):
        for span in _mentions(text, phrase := bare(tokens(option))):
            if taken.isdisjoint(span):
                taken.update(span)
                found |= {option} if span[0] in stands or {*phrase} & DENYING else set()
    return found


def yes_or_no(reply: str, question: str) -> bool | None:
    """Whether the reply says yes or no, directly or by repeating the question as a statement."""
    if not (sentences := _sentences(reply)):
        return None
    first, whole = sentences[0], tuple(token for part in sentences for token in (*part, "."))
    parts = [bare(part[part[0] in ("and", "or", "so", "but", "/") :]) for part in _parts(whole)]
    alone = {part[0] in YES for part in parts if len(part) == 1 and part[0] in YES | NO}
    opening = bare(first)[:2] or ("",)
    if len(alone) > 1 or (is_unsure(split_at(first, _CLAUSES)[0]) and not alone):
        return None
    if opening[0] in YES | NO:
        return opening[0] in YES
    if alone:
        return alone.pop()
    if (last := bare(first)[-1:]) in (("yes",), ("no",)) and "or" not in first:
        return last == ("yes",)
    return _implied_yes_or_no(split_at(first, _CLAUSES - {"so"})[0], tokens(question))


def _parts(text: Tokens) -> list[Tokens]:
    return split_at(text, _CLAUSES | {"or", ":", "/"})


def _implied_yes_or_no(clause: Tokens, question: Tokens) -> bool | None:
    """The yes or no that a clause implies.

    Examples are "I think so", "it is not", and "the car is red" after "is the car red".
    """
    denies, said = bool({*clause} & {"not", "no", "never", "none"}), {*content(clause)}
    if {*clause} & {"or", "if", "whether", "may", "might", "could", "maybe", "perhaps"}:
        return None
    said -= words("none really definitely certainly absolutely probably course")
    if not said and (denies or {*clause} & (AUXILIARIES | YES | {"so", "course", "definitely"})):
        return not denies
    asked = stems(content(question))
    is_existence = {*question} & {"any", "there", "visible", "see"} and "or" not in question
    if (is_existence and clause[0] in ("not", "none", "0")) or " not think so" in " ".join(clause):
        return False
    if is_existence and clause[0] == "there" and asked & stems(said):
        return not denies
    if asked and asked <= stems(said) and not {*question} & (DENYING | {"or"}):
        return not denies if denies or {*clause} & VERBS or {*content(clause)} == said else None
    return None


def is_open(question: str) -> bool:
    """Whether the question asks for more than yes or no."""
    return bool({*tokens(question)[:1]} & _OPEN_QUESTION)


def offered(question: Tokens) -> set[str]:
    """The words on both sides of the question's "or", as in "is it a dog or a cat?"."""
    at = question.index("or") if "or" in question else None
    return set() if at is None else {*content(question[:at])[-1:], *content(question[at:])[:1]}


def number_given(reply: str, question: str) -> Decimal | None:
    """The only number in the first sentence that has any. The question's own numbers count last."""
    asked = tokens(question)
    for sentence in _sentences(reply):
        if any(map(is_number, sentence)):
            found = [*_numbers(sentence, asked)]
            new = {value for token, value in found if token not in asked}
            values = new or {value for _, value in found}
            is_settled = len(values) == 1 and "or" not in sentence and not _is_a_list(reply)
            return values.pop() if is_settled else None
    text = bare(tokens(reply))
    says_none = "none" in text or "no" in text[:-1] or " not any " in f" {' '.join(text)} "
    return Decimal(0) if says_none and not is_unsure(text) else None


def _numbers(sentence: Tokens, asked: Tokens) -> Iterator[tuple[str, Decimal]]:
    for n in asserted(sentence):
        if is_number(token := sentence[n]) and not _BOUND.search(" ".join(sentence[:n])):
            after = sentence[n + 1] if sentence[n + 1 :] else ""
            scale = 1 if stems([after]) & stems(asked) else SCALES.get(after, 1)  # "in millions"
            yield token, Decimal(token) * scale


def gives(reply: str, truth: str, question: str) -> bool:
    """Whether the reply's first or last sentence asserts `truth`, and no competing answer."""
    phrase, sentences = bare(tokens(truth)), _sentences(reply)
    whole = [[token.removesuffix("ly") for token in text] for text in (bare(tokens(reply)), phrase)]
    if phrase and whole[0] == whole[1]:
        return True
    return not _is_a_list(reply) and any(
        _is_the_answer(sentence, span, tokens(question))
        for sentence in sentences[:1] + sentences[1:][-1:]
        for span in _mentions(sentence, phrase)
    )


def _is_a_list(reply: str) -> bool:
    """Whether the reply is a list of guesses, with a line or a full stop for each."""
    short = (s for s in _sentences(reply) if len(bare(s)) < 4 and not any(map(is_verb, s)))
    return len({tuple(content(sentence)) for sentence in short} - {()}) > 1


def _is_the_answer(sentence: Tokens, span: range, question: Tokens) -> bool:
    before, after, own = (
        sentence[: span.start],
        sentence[span.stop :],
        sentence[span.start : span.stop],
    )
    stands, asked, is_colour = {*asserted(sentence)}, stems(question), bool({*own} & COLOURS)
    if span.start not in stands or "or" in before + after or is_unsure(before + after):
        return False
    choices = offered(question)
    if choices & {*own} and (choices - {*own}) & {sentence[n] for n in stands}:
        return False

    def is_rival(token: str) -> bool:
        if is_colour and {*content(own)} <= LOOKS:
            return token in COLOURS
        is_new = bool(content([token])) and not stems([token]) <= asked
        return is_new and not (is_verb(token) or token.endswith("ly"))

    def changes_it(beside: Tokens, harmless: frozenset[str]) -> bool:
        """Whether words beside the answer change it, as in "hot dog" or "dog house".

        In "two brown dogs" they do not.
        """
        for token in beside:
            if not content([token]) or is_verb(token):
                return False
            if is_rival(token) and token not in harmless and not (harmless and is_number(token)):
                return True
        return False

    def is_item(part: Tokens) -> bool:
        """Whether `part` is an item of a list, and not a clause of its own."""
        is_clause = any(is_verb(t) or t in DENYING for t in part) or {*part[:2]} & PREPOSITIONS
        return not is_clause and any(map(is_rival, part))

    if changes_it(before[::-1], LOOKS - COLOURS if is_colour else LOOKS):
        return False
    if changes_it(after, frozenset()) or after[:1] == bare(after)[-1:] == ("a",):
        return False
    breaks = words(", and / ;")
    *earlier, opening = split_at(("", *before), breaks)
    closing, *later = split_at(("", *after), breaks)
    is_alone = not any(map(is_verb, opening + closing))
    joined = [p for p in later[:1] if p[0] == "and"] + earlier[-1:] * (opening[0] == "and")
    return not (
        any(map(is_item, earlier[-1:] + later[:1]))
        or (is_alone and any(is_rival(t) for p in joined for t in p if t not in ARTICLES))
    )
