"""What counts as a word, also in the scripts that are written without spaces."""

import re

# Thai, Lao, Burmese, Khmer, kana and Chinese characters. Each is a word of its own.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
LETTERS = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"
WORD = rf"{LETTERS}(?:'[^\W{UNSPACED}]+)*"

words_in = re.compile(LETTERS).findall
