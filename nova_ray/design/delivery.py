"""Puts a design's files in their folder, and gets the app in it built and checked."""

import os
import shutil
import subprocess
from pathlib import Path

from pydantic import BaseModel

from nova_actors.errors import UsageError
from nova_ray.build.git import start_repository
from nova_ray.design.check import Findings, check, find_browser
from nova_ray.design.formats import figma, native, prototype, web, wireframes
from nova_ray.design.tree import Design

TREE = "design/design.json"
FORMATS = {
    "": web,
    "design/": prototype,
    "design/wireframes/": wireframes,
    "design/figma/": figma,
    "design/native/": native,
}
NPM_SECONDS = 600


class Outcome(BaseModel):
    built: bool = False
    check: Findings | None = None
    not_done: str = ""
    """What was not done, and how to do it."""


def files(design: Design) -> dict[str, str]:
    found = {folder + path: text for folder, kind in FORMATS.items() for path, text in kind.files(design).items()}
    return found | {TREE: design.model_dump_json(indent=1) + "\n"}


def check_empty(out: Path) -> None:
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise UsageError(f"{out} is not an empty folder, and nothing is written over. Give a new one, or empty it.")
    if (
        not os.access(above := next(folder for folder in (out, *out.parents) if folder.exists()), os.W_OK)
        or above.is_file()
    ):
        raise UsageError(f"Cannot write in {above}. Give another folder.")


def replace(folder: Path, texts: dict[str, str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _write(folder, texts)


def _write(folder: Path, texts: dict[str, str]) -> None:
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")


def export(out: Path, design: Design, idempotency_key: str) -> None:
    """The folder may be someone's current one, so it is filled, not replaced. A crash leaves a mark to go on from."""
    mark = out / f".nova-{idempotency_key}"
    if (out / TREE).is_file() and not mark.exists() and (out / TREE).read_text("utf-8") == files(design)[TREE]:
        return
    if not mark.exists():
        check_empty(out)
    mark.mkdir(parents=True, exist_ok=True)
    _write(out, files(design))
    if not any((folder / ".git").exists() for folder in out.parents):
        start_repository(out, f"Design {design.name}")
    mark.rmdir()


def finish(out: Path, install: bool) -> Outcome:
    if not (install and shutil.which("npm")):
        lacking = "Install Node.js 20.19 or later. Then, in" if install else "In"
        return Outcome(not_done=f"The app was not built or checked. {lacking} {out}: npm install && nova design check")
    _npm(out, "install", "--prefer-offline", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund")
    if not find_browser():
        _npm(out, "run", "build")
        return Outcome(
            built=True,
            not_done="No browser was found, so the app was not checked. Install Chromium, then: nova design check",
        )
    return Outcome(built=True, check=build_and_check(out))


def build_and_check(app: Path) -> Findings:
    if not (axe := app / "node_modules/axe-core/axe.min.js").is_file():
        raise UsageError(f"{app} is not a designed app with its packages. In the app's folder, run: npm install")
    _npm(app, "run", "build")
    return check(app / "dist", axe)


def _npm(app: Path, *words: str) -> None:
    try:
        done = subprocess.run(
            ["npm", *words],
            cwd=app,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=NPM_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"`npm {words[0]}` did not finish in {app}: {error}") from None
    if done.returncode:
        raise UsageError(f"`npm {' '.join(words[:2])}` failed in {app}:\n{(done.stdout + done.stderr).strip()[-1500:]}")
