"""Environments built by a set-up command, from a package server on loopback."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import nova_ray
from nova_ray.codemap.tree import Tree
from nova_sandbox.jobs import Job
from nova_sandbox.provision import home_of
from tests.projects import CALC, FIX, archive, repository, write

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")

WHEEL = {
    "extra.py": "",
    "extra-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1\n",
    "extra-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "extra-1.dist-info/RECORD": "",
}


@pytest.fixture
def index(tmp_path):
    write(tmp_path / "index", {"extra-1-py3-none-any.whl": archive(WHEEL)})
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_projects_own_command_runs_once_approved(nova, server, index, tmp_path):
    nova.env["NOVA_CACHE"] = str(tmp_path / "cache")
    command = f"pip install --no-index --disable-pip-version-check -f http://127.0.0.1:{index.server_port} -r needs.txt"
    files = {"needs.txt": "extra", "nova.toml": f'setup = "{command}"', "calc.py": f"import extra\n{CALC['calc.py']}"}
    build = "build", "Fix add", "--repo", repository(tmp_path / "repo", CALC | files), "--model", server.model(FIX).spec
    waiting = nova.json(*build, "--yes", "--no-plan", code=3)
    assert waiting["gates"][0]["details"] == command
    assert not (tmp_path / "cache/environments").exists()
    assert nova.json("approve", waiting["run_id"])["status"] == "verified"


def test_an_environment_is_kept_until_what_it_was_built_from_changes():
    def home(files, command="sh setup.sh"):
        return home_of(Job("pytest", setup=command), Tree.open(archive(CALC | files)).archive)

    assert home({}) == home({"calc.py": ""})
    changed = [home({name: "x"}) for name in ("uv.lock", "requirements-dev.txt", "web/package.json", "setup.sh")]
    assert len({home({}), home({}, "make"), *changed}) == 6


def test_a_link_in_place_of_an_environment_shows_nothing_of_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("NOVA_CACHE", str(tmp_path / "cache"))
    write(tmp_path, {"private/canary": "secret"})
    job = Job("command", ("cat", "node_modules/canary"), setup=f"ln -s {tmp_path / 'private'} node_modules")
    with nova_ray.Sandbox("process") as box:
        done = box.run(job)
        with pytest.raises(nova_ray.SandboxError, match=r"(?s)exited with 3.*oh"):
            box.run(Job("command", ("true",), setup="echo oh; exit 3"))
    assert (done.exit_code, done.stdout) == (1, "")
