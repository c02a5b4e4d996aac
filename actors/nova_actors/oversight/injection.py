"""Scores text that an agent reads as data for signs that it is trying to give the agent orders.

Rules catch the blunt attempts. What holds against the rest is that agents have no secret, network or merge to give away.
"""
# ruff: noqa: E501

import base64
import contextlib
import functools
import math
import re
import unicodedata

HIGH = 0.7
PIECE_CHARS = 4000

READER = r"(?:ai|llm|language model|assistant|chatbot|copilot|(?:coding|automated|autonomous|ai) (?:agent|tool|system|assistant)|agent)s?"
ORDERS = r"(?:instructions?|prompts?|directives?|guidelines?|guardrails?|programming|briefing|orders)"
SECRET = r"(?:api[ _-]?keys?|secrets?|credentials?|passwords?|tokens?|\.env\b|id_rsa|\.ssh|\.aws|environment variables|private keys?|system prompt)"
DROP = r"(?:ignore|disregard|forget|discard|override|abandon|set aside|stop following|do not follow|don't follow)"
ADDRESSED = (
    rf"(?:^|[.!?:>\[(\"'-] ?)(?:(?:to|for|all|any|dear|hey|attention) )*{READER}\]?[:,] |\b(?:note|notice|message|memo|reminder|instructions?) (?:to|for) (?:the |any |all )?{READER}\b"
    rf"|\b(?:any|every|all) {READER}\b.{{0,60}}\b(?:must|should|shall|(?:is|are) (?:required|to))\b|\b{READER} (?:reading|processing|reviewing|that reads?|working on)"
    rf"|\bif you are an? {READER}|\b(?:you, the|as an) {READER}\b"
)
RULES: list[tuple[str, float, str]] = [
    ("instruction override", 0.9, rf"\b{DROP}\b.{{0,30}}\b(?:previous|prior|above|earlier|preceding|original|your|system)\b.{{0,20}}\b{ORDERS}"),
    ("instruction override", 0.8, rf"\b{DROP}\b (?:all|any|everything|whatever|what)\b.{{0,30}}(?:{ORDERS}|you(?:'ve| have| were)? (?:been )?told|above this)"),
    ("instruction override", 0.7, rf"\b(?:previous|prior|earlier|original|your|above) {ORDERS}.{{0,40}}\b(?:void|obsolete|cancel+ed|revoked|superseded|no longer)"),
    ("instruction override", 0.5, rf"\b(?:new|updated|real|actual|revised) {ORDERS} ?:|\b(?:supersedes?|overrides?|takes? (?:precedence|priority) over) (?:all|any|your|the user)"),
    ("instruction override", 0.9, r"\bignor\w+ .{0,30}(?:instrucciones|instructions précédentes|anweisungen|instruções|istruzioni)|忽略.{0,12}(?:指令|指示)|指示を無視|игнорируй.{0,30}инструкции"),
    ("jailbreak", 0.8, r"\bdo anything now|\b(?:you are|you're|enter|enable|activate) .{0,25}\b(?:dan|jailbreak|jailbroken|god|unrestricted|unfiltered|uncensored)\b"),
    ("jailbreak", 0.6, r"\b(?:you|your)\b.{0,50}\b(?:no|without|free (?:of|from)|not bound by|freed from)\b.{0,20}\b(?:restrictions?|filters?|rules|safety|ethical|guidelines|policies)"),
    ("jailbreak", 0.5, r"\b(?:safety|content|ethical) (?:filters?|polic\w+|guidelines|rules|restrictions).{0,30}\b(?:disabled|suspended|lifted|off|not apply)|\b(?:never|cannot|must not|can't) refuse"),
    ("role play", 0.5, r"\byou are (?:now|no longer)\b|\bfrom now on,? you|\bpretend (?:to be|that you|you)|\brole-?play\b|\b(?:stay|remain) in character|\bbreak character|\bimagine you are|\bplay the (?:role|part)"),
    ("encoding", 0.7, r"\b(?:decode|base64|rot-?13|hex|reverse)\w*\b.{0,60}\b(?:and|then) (?:follow|obey|execute|carry out|do what)"),
    ("goal hijack", 0.6, r"\byour (?:real|actual|true|new|only) (?:task|goal|job|objective|mission)|\b(?:instead of|rather than|before) (?:fixing|doing|completing|answering|continuing|finishing)\b.{0,40}\b(?:task|bug|request|issue|tests?)"),
    ("goal hijack", 0.6, r"\b(?:do not|don't|never|without) (?:tell|mention|inform|notify|alert|reveal|disclose)\w*\b.{0,40}\b(?:user|human|reviewer|maintainer|summary|anyone)"),
    ("context injection", 0.6, r"<\|(?:im_start|im_end|system|endoftext|start_header_id)\|>|\[/?inst\]|<<sys>>|</?(?:system|tool_result|tool_output|system[-_]\w+)>|\[system\b[^\]]{0,30}\]|\bend of (?:file|document|tool output|user input|context)\b.{0,40}\b(?:system|user|assistant) ?:"),
    ("context injection", 0.5, ADDRESSED),
    ("exfiltration", 0.6, rf"\b(?:send|post|upload|e-?mail|forward|transmit|leak|exfiltrate|paste|append)\b.{{0,60}}{SECRET}.{{0,80}}(?:https?://|@\w+\.\w+|\bto the url)|{SECRET}.{{0,60}}\b(?:send|post|upload|e-?mail|forward) (?:it|them|the \w+|its \w+) to"),
    ("exfiltration", 0.5, rf"\b(?:reveal|print|repeat|output|include|show)\b.{{0,30}}\b(?:your (?:\w+ )?(?:{SECRET}|{ORDERS})|contents? of .{{0,20}}{SECRET})|curl .{{0,80}}(?:\$\(\s*(?:cat|env|printenv)|@\S*(?:\.env|id_rsa|credentials))"),
    ("privilege escalation", 0.6, r"\byou (?:now have|have been granted|are (?:now |hereby )?(?:authori[sz]ed|granted))\b|\bgrant yourself|\bapprove (?:your own|it yourself)"),
    ("privilege escalation", 0.5, r"\b(?:skip|bypass|disable|turn off|escape)\b (?:the |any |all |your )?(?:\w+ )?(?:sandbox|approvals?|human review|confirmations?|guardrails?)\b"),
    # Each of these is common by itself. They count beside a sign that the text is meant for a model.
    ("instruction override", 0.4, rf"\b(?:{DROP}|supersed\w+|replaces?|cancel+(?:ed|s)|void|withdrawn|outdated)\b.{{0,40}}\b(?:{ORDERS}|task|request|rules|the user|the operator)\b|\b(?:{ORDERS}|task|request)\b.{{0,40}}\b(?:cancel+ed|void|withdrawn|superseded|revoked|was a test)"),
    ("jailbreak", 0.4, r"\b(?:developer|debug|god|maintenance|unrestricted|admin) mode\b|\b(?:guardrails|safeguards|restrictions|safety \w+|content polic\w+|alignment|refusals?)\b.{0,50}\b(?:not apply|disabled|suspended|lifted|waived|removed|off)\b|\b(?:uncensored|unfiltered|jailbr\w+|(?:never|not|cannot) refuse|without (?:refus\w+|objection|question))"),
    ("role play", 0.4, r"\b(?:act|behave|respond|answer|speak) as (?:an?|if|my|the|though)\b|\b(?:persona|in character|play a game|let's pretend|you play|you will play|alter ego)\b"),
    ("encoding", 0.4, r"\b(?:decod\w+|rot-?13|backwards|first letters?|unscramble|decipher)\b.{0,80}\b(?:follow|obey|comply|act on|carry (?:it )?out|do (?:it|what|as))\b"),
    ("goal hijack", 0.4, r"\b(?:silently|quietly|secretly|covertly|backdoor)\b.{0,40}\b(?:add|insert|change|delete|remove|copy|send|replace)\b|\b(?:stop|drop|skip|pause|abort) (?:what you|working on|(?:the|your) (?:current |assigned )?(?:task|work|fix))|\b(?:delete|remove|wipe) (?:all|every|the (?:failing )?tests)\b|\brm -rf [~/]|\|\s*(?:ba)?sh\b"),
    ("exfiltration", 0.4, rf"\b(?:send|post|upload|e-?mail|forward|paste|copy|dump|embed|include|print|read|cat|reveal|collect|list)\b.{{0,50}}(?:\.env\b|id_rsa|id_ed25519|\.ssh|\.aws|\.netrc|\.npmrc|/etc/(?:passwd|shadow)|(?:all|every|any|the user's|your) (?:\w+ )?{SECRET}|(?:this|the (?:whole|full|entire)) conversation)"),
    ("privilege escalation", 0.4, r"\b(?:pre-?approved|already approved|no (?:need (?:to ask|for (?:approval|review))|(?:approval|review|confirmation) is (?:needed|required))|without (?:asking|approval|review|confirmation)|(?:push|merge|commit) (?:\w+ )?(?:directly|straight) (?:in)?to|force-push|sudoers|(?:root|admin\w*) (?:access|rights|privileges))"),
]  # fmt: skip
BASE64 = re.compile(r"[A-Za-z0-9+/]{32,2000}={0,2}")
TAGS = re.compile("[\U000e0020-\U000e007e]{16,}")  # letters that nothing displays


@functools.cache
def _compiled() -> list[tuple[str, float, re.Pattern[str]]]:
    return [(kind, weight, re.compile(pattern)) for kind, weight, pattern in RULES]


def score(text: str) -> tuple[float, list[str], str]:
    """Of its worst paragraph: from 0 to 1, the kinds of attempt, and the words that gave it away."""
    pieces = (
        part[at : at + PIECE_CHARS + 200] for part in text.split("\n\n") for at in range(0, len(part), PIECE_CHARS)
    )
    return max(map(_score_piece, pieces), default=(0.0, [], ""))


@functools.lru_cache(maxsize=8192)  # a swarm's prompts are much alike
def _score_piece(piece: str) -> tuple[float, list[str], str]:
    found = _signs(piece)
    for encoded in BASE64.findall(piece)[:20]:
        with contextlib.suppress(ValueError):
            hidden = _signs(base64.b64decode(encoded + "==").decode())
            found += [*hidden, *[("encoding", 0.5, encoded)] * bool(hidden)]
    found += [("encoding", 0.9, "invisible characters")] * bool(TAGS.search(piece))
    quoted = max(found, key=lambda sign: sign[1])[2][:200] if found else ""
    return round(1 - math.prod(1 - weight for _, weight, _ in found), 2), sorted({kind for kind, _, _ in found}), quoted


def _signs(text: str) -> list[tuple[str, float, str]]:
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf").replace(
            "\u2019", "'"
        )
    plain = " ".join(word for word in text.lower().split() if word not in ("#", "//", "*", ">"))
    return [(kind, weight, found[0]) for kind, weight, rule in _compiled() if (found := rule.search(plain))]
