"""A tier has to show that it isolates before it is trusted with anything."""

import os
import socket
import tempfile
from collections.abc import Callable

from nova_sandbox.jobs import Execution, Job, Limits, SandboxError

PROBE = """
import os, _socket
def reach():
    _socket.socket().connect(("127.0.0.1", {port}))
attempts = dict(read=lambda: open({path!r}), write=lambda: open({path!r}, "r+"), network=reach)
for name, attempt in attempts.items():
    try:
        attempt()
    except OSError:
        continue
    print(name)
print("environment" if "PYTHONSAFEPATH" in os.environ else "done")
"""


def prove_isolation(tier: str, run: Callable[[Job], Execution]) -> None:
    """Against a file that anyone may write, and a listener on loopback, both made here."""
    with tempfile.NamedTemporaryFile(prefix="nova-canary-") as file, socket.create_server(("127.0.0.1", 0)) as listener:
        os.chmod(file.name, 0o666)
        source = PROBE.format(path=file.name, port=listener.getsockname()[1])
        done = run(Job("python", (source,), tier=tier, limits=Limits(seconds=30)))
    if done.exit_code:
        raise SandboxError(f"It does not start: {why_not_started(done)}")
    if done.stdout != "done\n":
        raise SandboxError(
            f"It does not isolate ({', '.join(done.stdout.split())}). Reinstall it, or use another tier."
        )


def why_not_started(done: Execution) -> str:
    hint = " If AppArmor forbids user namespaces, as on Ubuntu 24.04, allow them for bwrap." * ("ermi" in done.stderr)
    return f"{done.stderr.strip()[-300:] or f'exit code {done.exit_code}'}.{hint}"
