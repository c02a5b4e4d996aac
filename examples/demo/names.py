"""Name badges for a conference."""


def tidy(name: str) -> str:
    """Trim a name, and leave one space between its words."""
    return " ".join(name.split())


def initials(name: str) -> str:
    """Return the first letter of each word in upper case.

    >>> initials("ada lovelace")
    'AL'
    """
    raise NotImplementedError


def badge(name: str) -> str:
    return f"[{initials(name)}] {tidy(name)}"
