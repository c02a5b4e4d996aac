"""Stops calls to a provider that is down, and lets one through now and then to see if it is back."""

import asyncio
import time

THRESHOLD = 5
POLL_SECONDS = 0.25


class Breaker:
    def __init__(self) -> None:
        self._failures = 0
        self._next_probe = 0.0
        self.last_error: Exception | None = None

    def wait_needed(self, cooldown: float) -> float:
        """0 if a call may go now. While the breaker is open, that call is the one probe of its cooldown."""
        if self._failures < THRESHOLD:
            return 0
        if (now := time.monotonic()) < self._next_probe:
            return self._next_probe - now
        self._next_probe = now + cooldown
        return 0

    async def admits(self, cooldown: float, *, patient: bool) -> bool:
        """A `patient` call waits for the breaker to close, until a probe has failed as well."""
        started, failures = time.monotonic(), self._failures
        while wait := self.wait_needed(cooldown):
            if not patient or (self._failures > failures and time.monotonic() - started > cooldown):
                return False
            await asyncio.sleep(min(wait, POLL_SECONDS))
        return True

    def record(self, outage: Exception | None, cooldown: float) -> None:
        self._failures, self.last_error = self._failures + 1 if outage else 0, outage or self.last_error
        if self._failures == THRESHOLD:
            self._next_probe = time.monotonic() + cooldown
