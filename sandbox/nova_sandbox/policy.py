"""Decides, in Rego, whether a job may run. Any error in a policy denies.

The user's rules stand beside the built-in ones, and can grant. A project's rules are judged apart, so that
a repository can add denials and nothing else.
"""

import functools
import json
import os
import re
import resource
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

from nova_sandbox.jobs import Job, SandboxError

BUILT_IN = Path(__file__).with_name("policy.rego")
FOR_MACHINES = BUILT_IN.parent / "vm" / "policy.rego"  # apart, since every rule slows every decision
POLICY_FOLDER = ".nova/policy"
MAX_BYTES = 256 * 1024
RESERVED = 270 * 1024**3  # of addresses, without which regopy's allocator aborts the process
# With this beside them, rules that deny nothing still give an empty set, and no answer always means an error.
ANCHOR = 'package nova.sandbox\nimport rego.v1\ndeny contains "" if false\n'

Rules = tuple[tuple[str, str], ...]
"""Each file's name and source."""


def read_rules(folder: Path) -> Rules:
    try:
        paths = sorted(folder.glob("*.[rR][eE][gG][oO]"))
        if sum(path.stat().st_size for path in paths) > MAX_BYTES:
            raise ValueError("they are larger than 256 KiB")
        return tuple((str(path), path.read_text("utf-8-sig")) for path in paths)
    except (OSError, ValueError) as error:
        raise SandboxError(
            f"Cannot read the policies in {folder}: {error}. They must be Rego, saved as UTF-8."
        ) from None


def user_folder() -> Path:
    return platformdirs.user_config_path("nova-ray") / "policy"


def describe(job: Job, tier: str, mounts: Sequence[str], agent: str) -> dict[str, Any]:
    """The policy's `input`."""
    facts = {
        "agent": agent,
        "tier": tier,
        "program": job.program,
        "network": job.network,
        "home": os.path.expanduser("~"),
    }
    command = list(job.args) if job.program not in ("python", "javascript") else []
    drives = [drive.path for drive in job.machine.config.drives] if job.machine else []
    return facts | {
        **({"vm": job.machine.describe()} if job.machine else {}),
        "args": command,
        "env": [*job.env],
        "files": [*job.files],
        "mounts": [*mounts, *drives],
        "limits": vars(job.limits),
    }


class Policy:
    def __init__(self) -> None:
        self._built_in, self._folder = (BUILT_IN.name, BUILT_IN.read_text()), user_folder()
        self._for_machines = ("vm/policy.rego", FOR_MACHINES.read_text())

    @property
    def rules(self) -> Rules:
        """Read each time, since a server outlives many edits to the user's."""
        return self._built_in, *(read_rules(self._folder) if self._folder.is_dir() else ())

    def denials(self, facts: dict[str, Any], project: Rules = ()) -> list[str]:
        own = (*self.rules, self._for_machines) if "vm" in facts else self.rules
        return [reason for rules in (own, project) if rules for reason in _compiled(rules).denials(facts)]


class Compiled:
    def __init__(self, rules: Rules) -> None:
        if any(0 <= resource.getrlimit(kind)[0] < RESERVED for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)):
            raise SandboxError(
                "The sandbox cannot start under this shell's `ulimit -v` or `ulimit -d`: it reserves far more "
                "addresses than it uses. Lift that limit, and cap memory with a cgroup if you need to."
            )
        import regopy

        self._interpreter, self._lock = regopy.Interpreter(), threading.Lock()
        self._interpreter.log_level = regopy.LogLevel.NONE
        self._interpreter.strict_built_in_errors = True  # else a built-in that fails is merely undefined, and allows
        self._problem, self._names = "", ", ".join(name for name, _ in rules)
        try:
            if not any(re.search(r"(?m)^\s*package\s+nova\.sandbox\s*(#.*)?$", source) for _, source in rules):
                raise ValueError("its rules must be in `package nova.sandbox`")
            for name, source in (("anchor", ANCHOR), *rules):
                self._interpreter.add_module(name, source)
            self._bundle = self._interpreter.build("denials = data.nova.sandbox.deny")
            if not self._bundle.ok():
                raise ValueError("it does not compile. Check it with `opa check`")
        except (regopy.RegoError, ValueError) as error:
            self._problem = " ".join(str(error).split())[:300]

    def denials(self, facts: dict[str, Any]) -> list[str]:
        import regopy

        problem = self._problem
        if not problem:
            try:
                with self._lock:
                    # As a term: regopy's `Input` mishandles quotes.
                    self._interpreter.set_input_term(json.dumps(facts, ensure_ascii=False))
                    output = self._interpreter.query_bundle(self._bundle)
                    if output.ok():
                        return sorted(map(str, json.loads(str(output))["bindings"]["denials"]))
                    problem = " ".join(str(output).split())[:300]
            except (regopy.RegoError, ValueError, KeyError, TypeError) as error:
                problem = " ".join(str(error).split())[:300]
        return [f"the policy in {self._names} has an error: {problem}"]


_compiled = functools.lru_cache(maxsize=32)(Compiled)
