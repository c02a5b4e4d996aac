import importlib.util
import json
import shutil
import subprocess
import sys

import pytest

from nova_actors.errors import UsageError
from nova_ray.desktop import entry, recent
from tests.projects import Nova, wait_until, write

needs_extra = pytest.mark.skipif(not importlib.util.find_spec("pytauri_wheel"), reason="needs the desktop extra")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def nova(tmp_path):
    return Nova(tmp_path, XDG_DATA_HOME=str(tmp_path / "data"), DISPLAY="", WAYLAND_DISPLAY="", GDK_BACKEND="x11")


def refusal(done):
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_without_the_extra_it_says_what_to_install(nova):
    code = "import sys; sys.modules['pytauri_wheel'] = None; from nova_ray.cli import main; main()"
    said = refusal(
        subprocess.run([sys.executable, "-c", code, "desktop"], env=nova.env, capture_output=True, text=True)
    )
    assert "pytauri-wheel" in said or "Python 3.11 to 3.13" in said


@needs_extra
@on_linux
def test_without_webkit_it_names_the_package(nova, tmp_path):
    write(tmp_path / "lib", {"libwebkit2gtk-4.1.so.0": ""})
    nova.env["LD_LIBRARY_PATH"] = str(tmp_path / "lib")
    assert "apt install libwebkit2gtk-4.1-0" in refusal(nova("desktop"))


@needs_extra
@on_linux
def test_without_a_display_it_says_so(nova):
    assert "There is no display" in refusal(nova("desktop"))
    assert nova.processes() == []


def test_a_missing_folder_is_refused(nova, tmp_path):
    assert "There is no folder" in refusal(nova("desktop", tmp_path / "gone"))


@needs_extra
@on_linux
def test_the_entry_is_installed_with_its_icon(nova, tmp_path):
    assert nova("desktop", "--install-entry").returncode == 0
    assert (tmp_path / "data/applications/nova-ray.desktop").read_text() == entry.text(sys.executable)
    assert (tmp_path / "data/icons/hicolor/256x256/apps/nova-ray.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("gio"), reason="needs gio")
def test_a_launcher_starts_the_entry_from_an_awkward_path(tmp_path):
    python, said = tmp_path / 'my "$env` \\ é' / "python", tmp_path / "said"
    write(python.parent, {"python": f'#!/bin/sh\necho "$@" > {said}\n'})
    python.chmod(0o755)
    write(tmp_path, {"nova.desktop": entry.text(str(python))})
    subprocess.run(["gio", "launch", tmp_path / "nova.desktop"], check=True)
    wait_until(lambda: said.exists() and said.read_text() == "-P -m nova_ray desktop\n")


def test_a_path_cannot_add_a_line_to_the_entry():
    with pytest.raises(UsageError, match="plainer path"):
        entry.text("/opt/a\nExec=b")


class TestRecent:
    @pytest.fixture(autouse=True)
    def home(self, tmp_path, monkeypatch):
        monkeypatch.setenv("NOVA_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.chdir(tmp_path)

    def test_the_latest_ten_that_still_exist_are_listed_once(self, tmp_path):
        folders = [tmp_path / str(number) for number in range(12)]
        for folder in [*folders, folders[5]]:
            folder.mkdir(exist_ok=True)
            recent.remember(folder)
        folders[11].rmdir()
        assert [folder.name for folder in recent.projects()] == ["5", "10", "9", "8", "7", "6", "4", "3", "2"]

    @pytest.mark.parametrize(
        "stored", ["", "[]", '{"version": 1, "projects": [3]}', json.dumps({"version": 2, "projects": ["/"]})]
    )
    def test_a_list_that_cannot_be_read_is_empty(self, stored):
        (recent.state_folder() / "recent.json").write_text(stored)
        assert recent.projects() == []

    def test_it_opens_this_project_or_else_the_last_but_never_the_home_folder(self, tmp_path, monkeypatch):
        write(tmp_path, {".git/HEAD": "", "last/a": "", "here/nova.toml": "", "here/src/a": ""})
        assert recent.first_project(None) is None
        recent.remember(tmp_path / "last")
        assert recent.first_project(None) == tmp_path / "last"
        monkeypatch.chdir(tmp_path / "here/src")
        assert recent.first_project(None) == tmp_path / "here"
