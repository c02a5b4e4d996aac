"""Errors whose message is written for the user: the cause, then the next step."""

from collections.abc import Sequence


class NovaError(Exception):
    pass


class UsageError(NovaError):
    """Bad input or set-up."""


class PolicyDenied(UsageError):
    """The sandbox policy forbids a job."""


class JournalDamaged(NovaError):
    """Stored records do not match their hashes."""


class ModelError(NovaError):
    """A model call failed, and retries did not help."""


class ModelUnavailable(ModelError, UsageError):
    """The model cannot be reached, does not exist, or refuses the key."""


class BadOutput(ModelError):
    """The model answered, but not with what was asked for."""

    calls: Sequence[str] = ()
    """The journal's keys for the calls that led to this. If it ends a run, a resume makes them afresh."""


class ReplyCut(BadOutput):
    """The model was stopped before it had finished. `text` is what it had written."""

    def __init__(self, model: str, cause: str, text: str) -> None:
        super().__init__(model, cause, text)
        self.text = text

    def __str__(self) -> str:
        return f"The reply of {self.args[0]} is incomplete: {self.args[1]}. Raise max_tokens, or ask for less."


class OverLimit(NovaError):
    """A call does not fit the budget of one team, agent or attempt. The rest of the run can go on."""


class RunFailed(NovaError):
    """A step raised an error. The run resumes from that step."""


class RunPaused(NovaError):
    """The run stopped short of its end with nothing lost, and can be resumed."""

    def __init__(self, reason: str, status: str) -> None:
        super().__init__(reason, status)
        self.status = status
        """`waiting`, `out_of_budget`, `interrupted`, `paused` or `halted`."""

    def __str__(self) -> str:
        return str(self.args[0])


class RunCancelled(NovaError):
    """The run was cancelled, or rejected at a gate."""


class Rejected(NovaError):
    """A person said no at a gate. Unless the step catches this, the run ends as cancelled."""

    def __init__(self, question: str, comment: str) -> None:
        super().__init__(question, comment)
        self.question, self.comment = question, comment

    def __str__(self) -> str:
        return f"Rejected at the gate {self.question!r}{f': {self.comment}' if self.comment else '.'}"


class Permanent(NovaError):
    """Raise this in a step when trying again cannot help."""


class Declined(NovaError):
    """Raise this in work that a team assigned, and it goes to another worker."""


class ActorLost(NovaError):
    """A process died during a call."""


def why_unreadable(error: Exception) -> str:
    """What kept a user's file or text from being read."""
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return getattr(error, "strerror", None) or " ".join(str(error).split())


def is_worth_retrying(error: Exception) -> bool:
    """Our own errors are settled: a model call, for one, has had its retries already."""
    return isinstance(error, ActorLost | BadOutput) or not isinstance(error, NovaError)


class Halt(BaseException):
    """Unwinds a step because the whole run must stop. `except Exception` in a step does not catch it."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason
