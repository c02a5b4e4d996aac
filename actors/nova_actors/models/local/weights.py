"""Fetches the embedded model once. Safe to interrupt: the model file appears whole or not at all."""

import errno
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from nova_actors.errors import ModelUnavailable
from nova_actors.models.reach import check_reachable
from nova_sandbox.folders import cache_folder

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    gigabytes: float

    @property
    def path(self) -> Path:
        return cache_folder() / "models" / f"{self.name}-{self.revision[:8]}-Q4_0.gguf"


EMBEDDED = Checkpoint("SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674", 3.4)


def ensure_weights(checkpoint: Checkpoint) -> Path:
    target = checkpoint.path
    if target.exists():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                work = target.with_suffix(".partial")
                what = f"{checkpoint.name} ({checkpoint.gigabytes} GB)"
                _download(f"HuggingFaceTB/{checkpoint.name}", FILES, checkpoint.revision, work, what)
                _convert(work, target)
                shutil.rmtree(work)
    except OSError as error:
        raise ModelUnavailable(
            f"Cannot store the embedded model in {target.parent}: {error}. "
            f"It needs {checkpoint.gigabytes * 1.35:.1f} GB while it is converted: make room, or set NOVA_CACHE."
        ) from None
    return target


def hub_folder(repository: str) -> Path:
    return cache_folder() / "models" / repository


def hub_file(repository: str, file: str) -> Path:
    """A file from the hub. Once it is here, the hub is not asked again."""
    folder = hub_folder(repository)
    if not (folder / file).is_file():
        _download(repository, [file], None, folder, f"{repository}/{file}")
    return folder / file


def _download(repository: str, files: Sequence[str], revision: str | None, folder: Path, what: str) -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    advice = f"{what} needs one download. Check its name and the network, or choose another model."
    check_reachable(constants.ENDPOINT, "HF_ENDPOINT", advice)
    print(f"Downloading {what}, once.", file=sys.stderr)
    try:
        for file in files:
            hf_hub_download(repository, file, revision=revision, local_dir=folder)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES):
            raise
        raise ModelUnavailable(f"The download failed ({type(error).__name__}). {advice}") from None


def _convert(folder: Path, target: Path) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from nova_actors.models.local.convert import convert

    with Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task("Converting to 4 bits")
        convert(
            folder,
            folder / "model.gguf",
            lambda done, total: progress.update(task, completed=done, total=total),
        )
    with (folder / "model.gguf").open("rb") as file:
        os.fsync(file.fileno())
    (folder / "model.gguf").replace(target)
