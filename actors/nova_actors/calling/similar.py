"""Whether two prompts that embed alike may share a reply. Closeness alone is never enough."""

import re

MIN_COSINE = 0.9

TOKEN = re.compile(r"\w+(?:['\u2019.,]\w+)*|[^\w\s]")
PUNCTUATION = set(".,?;:\"'\u2019")
FILLER = set("a an the is are s please me you can could would do does kindly tell what what's".split())  # noqa: SIM905
NEGATION = re.compile(r"no|not|never|none|nor|neither|nothing|nobody|without|except|unless|cannot|\w+n['\u2019]t")
NUMBER = re.compile(
    r".*\d.*|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
    r"(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|\w+illion|dozen|half|twice|first|second|third|last"
)
# Operators in words, and other small words that turn a request around.
PIVOT = re.compile(
    r"and|or|plus|minus|times|divided|multiplied|sum|product|from|to|into|before|after|above|below|over|under|all|any|"
    r"only|more|less|fewer|most|least|m(in|ax)(imum)?|\w+est|(a|de)scending|(upper|lower)\w*|up|down|left|right|on|off|"
    r"true|false|odd|even|add|remove|delete|start|stop|open|close|buy|sell|allow|deny|accept|reject|read|write|"
    r"who|when|where|why|how|yesterday|today|tomorrow|next|previous|(un|in|de|dis|en|ex|im|non)\w{4,}"
)


def may_share(one: str, other: str) -> bool:
    tokens = [TOKEN.findall(text) for text in (one, other)]
    words = [[token.lower() for token in each] for each in tokens]
    # A word that either text writes like a name counts as one in both.
    names = {token.lower() for each in tokens for at, token in enumerate(each) if _is_name(token, at, each)}
    marks = [[word for word in each if word in names or _must_match(word)] for each in words]
    shared = (set(words[0]) & set(words[1])) - FILLER - PUNCTUATION
    order = [[word for word in each if word in shared] for each in words]
    return marks[0] == marks[1] and order[0] == order[1]


def _is_name(token: str, at: int, tokens: list[str]) -> bool:
    opens_sentence = at == 0 or tokens[at - 1] in ".?!"
    quoted = 0 < at < len(tokens) - 1 and tokens[at - 1] in "\"'`"
    capital = token[0].isupper() and token != "I" and not (opens_sentence and token.lower() in FILLER)
    return capital or quoted or bool(re.search(r"[_.]\w|[a-z][A-Z]", token))


def _must_match(word: str) -> bool:
    is_operator = not word[0].isalnum() and word not in PUNCTUATION
    return is_operator or not word.isascii() or any(kind.fullmatch(word) for kind in (NEGATION, NUMBER, PIVOT))
