"""Errors whose message is written for the user: the cause, then the next step."""


class NovaError(Exception):
    pass


class UsageError(NovaError):
    """Bad input or set-up."""


class JournalDamaged(NovaError):
    """Stored records do not match their hashes."""


class ModelError(NovaError):
    """A model call failed, and retries did not help."""


class ModelUnavailable(ModelError, UsageError):
    """The model cannot be reached, does not exist, or refuses the key."""


class OverLimit(NovaError):
    """A call does not fit the budget of one team, agent or attempt. The rest of the run can go on."""


class RunFailed(NovaError):
    """A step raised an error. The run resumes from that step."""


class RunPaused(NovaError):
    """The run stopped short of its end with nothing lost, and can be resumed."""


class Halt(BaseException):
    """Unwinds a step because the whole run must stop. `except Exception` in a step does not catch it."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason
