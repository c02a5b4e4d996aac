"""The real window on a virtual display, with the real server behind it."""

import contextlib
import importlib.util
import json
import shutil
import signal
import subprocess

import httpx
import psutil
import pytest

from nova_ray.bundle import BUNDLE
from nova_ray.serve import links
from tests.projects import Nova, wait_until, write
from tests.serving import free_port

TOOLS = ("Xvfb", "xdotool", "dbus-daemon", "dbus-monitor")
pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("pytauri_wheel") and all(map(shutil.which, TOOLS))),
    reason=f"needs the desktop extra, and {', '.join(TOOLS)}",
)

# With no services, so that the bus starts nothing.
BUS = """<busconfig><listen>unix:tmpdir=/tmp</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"""
NAME = "<b>Ship</b> & tell"
FLOW = {"version": 1, "name": NAME, "state": {}, "nodes": {"ask": {"type": "gate", "question": "Ship?"}}}


@contextlib.contextmanager
def started(*command, stdout=subprocess.PIPE):
    with subprocess.Popen(command, stdout=stdout, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


class Desk(Nova):
    def windows(self, title):
        found = subprocess.run(["xdotool", "search", "--name", title], env=self.env, capture_output=True, text=True)
        return found.stdout.split()

    def notified(self, text):
        return text in (self.home.parent / "notifications").read_text()

    @contextlib.contextmanager
    def opened(self, *args):
        with self.start("desktop", *args, cwd=self.home.parent) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "bus.conf").write_text(BUS)
    with (
        started("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset") as screen,
        started("dbus-daemon", f"--config-file={tmp_path / 'bus.conf'}", "--print-address") as bus,
        (tmp_path / "notifications").open("w") as log,
        started("dbus-monitor", "--address", address := bus.stdout.readline().strip(), "member=Notify", stdout=log),
    ):
        yield Desk(
            tmp_path,
            DISPLAY=f":{screen.stdout.readline().strip()}",
            GDK_BACKEND="x11",
            DBUS_SESSION_BUS_ADDRESS=address,
            XDG_DATA_HOME=str(tmp_path / "data"),
            SPT_NOENV="1",
        )


@pytest.mark.skipif(not (BUNDLE / "index.html").exists(), reason="needs the studio's pages")
def test_it_shows_the_studio_tells_of_runs_and_leaves_nothing_even_if_killed(desk, tmp_path):
    write(tmp_path / "shop", {"ask.json": json.dumps(FLOW)})
    with desk.opened("shop", "--port", port := free_port()) as window:

        def page_is_loading():
            with contextlib.suppress(psutil.Error):
                webkit = [child for child in psutil.Process(window.pid).children(True) if "WebKit" in child.name()]
                return any(c.raddr and c.raddr.port == port for child in webkit for c in child.net_connections())

        wait_until(page_is_loading)
        [sign] = links.running(desk.home)
        with httpx.Client(base_url=sign.url, headers={"Authorization": f"Bearer {sign.key}"}, timeout=60) as http:
            run = http.post("/api/runs", json={"kind": "workflow", "file": "ask.json"}).json()["run_id"]
            wait_until(lambda: desk.windows(r"^shop \(1 waiting\)"))
            [gate] = http.get(f"/api/runs/{run}/gates").json()["items"]
            http.post(f"/api/runs/{run}/gates/{gate['id']}", json={"approved": True}).raise_for_status()
        wait_until(lambda: desk.notified(f'string "{NAME}"\n   string "Run {run} is done."'))
    wait_until(lambda: not desk.processes())


def test_with_no_project_it_asks_for_a_folder_and_a_signal_still_ends_it(desk):
    with desk.opened() as window:
        wait_until(lambda: desk.windows("^Open a project$"))
        window.send_signal(signal.SIGTERM)
        assert "Traceback" not in window.communicate(timeout=60)[1]
        assert window.returncode == 0
    wait_until(lambda: not desk.processes())
