"""Reads and prints hac.toml, and checks that this host can provide what it asks for."""

import dataclasses
import json
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path

import psutil
import tomli_w
from pydantic import TypeAdapter, ValidationError

from nova_sandbox.jobs import MIB, SandboxError
from nova_sandbox.machine import Boot, Config, Drive, Machine

MAX_BYTES = 64 * 1024
HOST_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
PLAIN_WORDS = {"unexpected_keyword_argument": "there is no such field", "missing": "it is required"}
_schema = TypeAdapter(Config)


def parse_config(text: str, source: object = "hac.toml") -> Config:
    try:
        # By way of JSON, where strict validation takes a table for a dataclass and an array for a tuple.
        config = _schema.validate_json(json.dumps(tomllib.loads(text), default=str))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SandboxError(f"{source} is not valid TOML: {error}. Correct it and try again.") from None
    except ValidationError as error:
        problems = {}
        for found in error.errors():
            where, why = found["loc"], PLAIN_WORDS.get(found["type"], found["msg"].replace("an object", "a table"))
            if where[:1] == ("metadata",) and where[1:]:
                where, why = where[:2], "give a string, a whole number or a boolean"
            problems[".".join(map(str, where))] = why
        raise _refusal(source, problems.items()) from None
    if not HOST_NAME.fullmatch(config.vm.name):
        raise _refusal(source, [("vm.name", "use up to 63 letters, digits, '.', '_' and '-', as in a host name")])
    return config


def print_config(config: Config) -> str:
    return tomli_w.dumps(_schema.dump_python(config, mode="json", exclude_none=True))


def load_machine(path: str | Path, project: str | Path | None = None) -> Machine:
    """`path` is relative to the project, and the paths in the file are relative to the file."""
    file = Path(project or "", path).absolute()
    try:
        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            raise ValueError("it is not a file of up to 64 KiB")
        config = parse_config(file.read_text("utf-8-sig"), file)
    except (OSError, ValueError) as error:
        raise SandboxError(f"Cannot read {file}: {error}. Name a hac.toml, saved as UTF-8.") from None

    def locate(field: str, name: str) -> str:
        try:
            return os.path.realpath(file.parent / os.path.expanduser(name), strict=True)
        except (OSError, ValueError):
            raise _refusal(file, [(field, f"{name!r} does not exist")]) from None

    boot = Boot(**{field: name and locate(f"boot.{field}", name) for field, name in vars(config.boot).items()})
    drives = tuple(Drive(locate(f"drives.{n}.path", d.path), d.read_only) for n, d in enumerate(config.drives))
    if len({os.path.basename(drive.path) for drive in drives}) < len(drives):
        raise _refusal(file, [("drives", "two have the same name, and each is shown at /mnt/NAME")])
    return Machine(dataclasses.replace(config, boot=boot, drives=drives), os.path.realpath(project or file.parent))


def check_capacity(config: Config) -> None:
    capacity = {
        "vcpus": os.cpu_count() or 1,
        "memory_mb": psutil.virtual_memory().total // MIB,
        "disk_mb": shutil.disk_usage(tempfile.gettempdir()).free // MIB,
    }
    asked = vars(config.resources)
    excess = [
        (f"resources.{field}", f"{asked[field]:,} is more than this host's {most:,}")
        for field, most in capacity.items()
        if asked[field] > most
    ]
    if excess:
        raise _refusal(f"the VM {config.vm.name}", excess)


def _refusal(source: object, problems: Iterable[tuple[str, str]]) -> SandboxError:
    return SandboxError("".join([f"Correct these fields of {source}:", *(f"\n  {at}: {why}" for at, why in problems)]))
