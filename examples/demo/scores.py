"""Statistics for a class's exam scores."""


def mean(scores: list[float]) -> float:
    """Return the average of the scores."""
    return sum(scores) / len(scores)


def median(scores: list[float]) -> float:
    """Return the middle score, or the average of the two middle scores."""
    raise NotImplementedError


def summary(scores: list[float]) -> str:
    return f"mean {mean(scores):.1f}, median {median(scores):.1f}"
