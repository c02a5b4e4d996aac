"""Small repositories, and the `nova` command as a user runs it."""

import io
import json
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import psutil

NOVA = str(Path(sys.executable).with_name("nova"))

CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n",
    "test_calc.py": (
        "from calc import add, double\n\n\n"
        "def test_add():\n    assert add(2, 3) == 5\n\n\n"
        "def test_double():\n    assert double(2) == 4\n"
    ),
}
FIX = "```python\ndef add(a, b):\n    return a + b\n```"
ACCEPT = '{"findings": [], "accept": true}'
WRONG = "```python\ndef add(a, b):\n    return a * b\n```"


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", "-C", folder, *identity, *args], check=True, capture_output=True).stdout.decode()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))


def repository(folder, files):
    write(folder, files)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "Start")
    return folder


def archive(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return packed.getvalue()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "still waiting"
        time.sleep(0.02)


class Nova:
    def __init__(self, folder, **env):
        self.home = folder / "home"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        self.env = inherited | {"NOVA_HOME": str(self.home), "XDG_CONFIG_HOME": str(folder / "config"), **env}

    def start(self, *args, cwd=None, before=()):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*before, NOVA, *map(str, args)], env=self.env, cwd=cwd, text=True, **pipes)

    def __call__(self, *args, **options):
        process = self.start(*args, **options)
        stdout, stderr = process.communicate(timeout=600)
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def json(self, *args, code=0, **options):
        done = self(*args, "--json", **options)
        assert done.returncode == code, done.stderr + done.stdout
        return json.loads(done.stdout)

    def processes(self):
        """Whatever this command started and has not ended: they all inherit its NOVA_HOME."""
        found = psutil.process_iter(["environ", "cmdline"])
        return [p.info["cmdline"] for p in found if (p.info["environ"] or {}).get("NOVA_HOME") == str(self.home)]


def bytes_under(folder):
    """All that is stored there, with Parquet files unpacked."""
    import pyarrow.parquet

    files = [path for path in folder.rglob("*") if path.is_file()]
    tables = [str(pyarrow.parquet.read_table(path).to_pylist()).encode() for path in files if path.suffix == ".parquet"]
    return b"".join([*tables, *(path.read_bytes() for path in files)])
