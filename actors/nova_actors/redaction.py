"""Hides the keys and tokens in a text."""

import re

PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=\\:,\"'-]{40,20000}?-----END [A-Z ]*-----"
TOKEN = r"\b(sk-[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|hf_[A-Za-z]{30,}"
TOKEN += r"|xox[abps]-[\w-]{20,}|AKIA[A-Z0-9]{16}|AIza[\w-]{35})"
HIDDEN = "<hidden secret>"


def redact(text: str) -> str:
    """Lines keep their numbers. Do this before cutting: half a secret would no longer be recognised."""
    return re.sub(f"{PRIVATE_KEY}|{TOKEN}", lambda found: HIDDEN + "\n" * found[0].count("\n"), text)
