"""Real installers update a small stand-in for the package, in an environment of its own and with no index."""

import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.projects import git, repository, write

ROOT = Path(__file__).parents[2]
UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
PIP = importlib.util.find_spec("pip")
BACKEND = """
import os, zipfile

def build_wheel(folder, *_, files=None, **__):
    name, info = "nova_ray-1-py3-none-any.whl", "nova_ray-1.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr(*files or ("edition.py", open("edition.py").read()))
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: nova-ray\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name

def build_editable(folder, *_, **__):
    return build_wheel(folder, files=("edition.pth", os.getcwd()))
"""
PACKAGE = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "edition.py": "print('old')",
}
UPDATE = "from nova_ray.desktop import origin; origin.update(print)"
pytestmark = pytest.mark.skipif(not UV, reason="needs uv")


class Installation:
    def __init__(self, folder):
        self.source, self.folder = repository(folder / "my source", PACKAGE), folder
        venv.create(folder / "env", symlinks=True)
        self.python = folder / "env/bin/python"
        (folder / "bin").mkdir()
        for tool in ("git", "basename", "sed", "uname"):  # and no uv, unless a test adds it
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        (folder / "uv.toml").write_text("no-index = true")
        self.env = {
            "PATH": str(folder / "bin"),
            "HOME": str(folder),
            "PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "actors"])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "UV_CONFIG_FILE": str(folder / "uv.toml"),
            "PIP_NO_INDEX": "1",
        }

    def install(self, *what):
        subprocess.run([UV, "pip", "install", "--python", self.python, *what], env=self.env, check=True)

    def run(self, code):
        return subprocess.run([self.python, "-c", code], env=self.env, cwd=self.folder, capture_output=True, text=True)


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path)


@pytest.mark.parametrize("way", ["uv git", "uv folder", "uv editable", "pip git"])
def test_it_gets_the_new_code_from_where_it_came(installed, tmp_path, way):
    tool, kind = way.split()
    if tool == "uv":
        (tmp_path / "bin/uv").symlink_to(UV)
    elif PIP:
        next(tmp_path.glob("env/lib/*/site-packages")).joinpath("pip").symlink_to(Path(PIP.origin).parent)
    else:
        pytest.skip("needs pip")
    git(source := installed.source, "switch", "-qc", "stable")
    installed.install(*{"git": [f"git+{source.as_uri()}@stable"], "folder": [source], "editable": ["-e", source]}[kind])
    assert installed.run("import edition").stdout == "old\n"
    write(source, {"edition.py": "print('new')"})
    git(source, "commit", "-qam", "Improve")
    if kind == "git":
        git(source, "switch", "-q", "main")
    write(tmp_path, {"pytauri_wheel.py": ""})
    done = installed.run(UPDATE)
    assert done.returncode == 0, done.stderr
    assert "[desktop]" in done.stdout
    assert ("--editable" in done.stdout) == (kind == "editable")
    assert installed.run("import edition").stdout == "new\n"


def test_it_installs_nothing_if_its_source_is_gone_or_unknown(installed, tmp_path):
    installed.install(installed.source)
    shutil.rmtree(installed.source)
    gone = installed.run(UPDATE)
    next(tmp_path.glob("env/lib/*/site-packages/*/direct_url.json")).unlink()
    unknown = installed.run(UPDATE)
    assert "which is gone" in gone.stderr and "does not record" in unknown.stderr
    assert gone.stdout == unknown.stdout == ""
