"""Builds the guest once: CPython with pytest imported, snapshotted and compiled to native code."""

import hashlib
import importlib.metadata
import importlib.util
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from nova_sandbox.folders import cache_folder
from nova_sandbox.jobs import SandboxError

HERE = Path(__file__).parent
GUEST = HERE.parent / "guest"
BUNDLED = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")


def image_path() -> Path:
    """Where the guest for these sources and library versions belongs."""
    key = hashlib.sha256(platform.machine().encode())
    for name in ("wasmtime", "componentize-py", "pytest", "pluggy"):
        key.update(importlib.metadata.version(name).encode())
    for source in [HERE / "engine.py", *sorted(GUEST.glob("*.*"))]:
        key.update(source.read_bytes())
    return cache_folder() / "guest" / f"python-{key.hexdigest()[:16]}.cwasm"


def ensure_image() -> Path:
    """The compiled guest, built if it is missing. It is native code, so it is checked before use."""
    image = image_path()
    checksum = image.with_suffix(".sha256")
    try:
        image.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(image.with_suffix(".lock")):
            if not (image.exists() and checksum.exists() and checksum.read_bytes() == _digest(image)):
                _build(image)
                checksum.write_bytes(_digest(image))
    except OSError as error:
        raise SandboxError(f"Cannot store the sandbox: {error}. Set NOVA_CACHE to a folder with room.") from None
    return image


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _build(image: Path) -> None:
    with tempfile.TemporaryDirectory(dir=image.parent) as scratch:
        # A process of its own, with no environment: whatever the build sees ends up in the snapshot.
        command = [sys.executable, "-P", "-c", _BUILD, scratch, *sys.path]
        done = subprocess.run(command, env={}, cwd=scratch, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise SandboxError(f"The WASI sandbox could not be built. Reinstall nova-ray.\n{done.stderr[-2000:]}")
        Path(scratch, "guest.cwasm").replace(image)


_BUILD = "import sys; sys.path[:] = sys.argv[2:]; from nova_sandbox.wasi import image; image.compile_guest(sys.argv[1])"


def compile_guest(scratch: str) -> None:
    import componentize_py
    from wasmtime.component import Component

    from nova_sandbox.wasi.engine import new_engine

    app, wasm = Path(scratch, "app"), Path(scratch, "guest.wasm")
    sources = shutil.ignore_patterns("__pycache__")
    shutil.copytree(GUEST, app / "nova_guest", ignore=sources)
    (app / "nova_entry.py").write_text("from nova_guest.app import WitWorld\n")
    for name in BUNDLED:
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin
        if spec.submodule_search_locations:
            shutil.copytree(Path(spec.origin).parent, app / name, ignore=sources)
        else:
            shutil.copy(spec.origin, app)
    componentize_py.componentize(
        wit_path=[GUEST / "world.wit"],
        worlds=["guest"],
        features=[],
        all_features=False,
        world_module=None,
        python_path=[str(app)],
        module_worlds=[],
        app_name="nova_entry",
        output_path=wasm,
        stub_wasi=False,
        import_interface_names=[],
        export_interface_names=[],
        full_names=False,
        intersect_world=None,
    )
    Path(scratch, "guest.cwasm").write_bytes(Component.from_file(new_engine(), wasm).serialize())
