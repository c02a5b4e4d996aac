"""Takes the pictures in docs/images, of real runs on the embedded model: python -m bench.screenshots"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image

from nova_ray.demo import REQUEST
from tests.browser import Visit, chromium
from tests.projects import Nova, repository
from tests.serving import Served

ROOT = Path(__file__).parents[1]


def take(visit, name):
    for theme in ("light", "dark"):
        visit.page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        visit.page.wait_for_timeout(700)
        Image.open(io.BytesIO(visit.page.screenshot())).save(ROOT / f"docs/images/{name}-{theme}.webp", quality=80)


with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    project = shutil.copytree(ROOT / "examples/demo", Path(scratch, "scores"), ignore=shutil.ignore_patterns("__*"))
    shutil.copy(ROOT / "examples/workflows/triage.yaml", project)
    with Served(Nova(Path(scratch)), repository(project, {})) as served:
        visit = Visit(browser, served, device_scale_factor=1.5)
        build = served.outcome(served("POST", "/api/runs", {"kind": "build", "request": REQUEST, "attempts": 4}))
        path = f"runs/{build['run_id']}"
        served.outcome(served("POST", f"/api/{path}/gates/{build['gates'][0]['id']}", {"approved": True}))
        visit.go(path, "Ship this change?")
        take(visit, "run")
        visit.go(f"{path}/swarm", "won, because")
        take(visit, "swarm")
        ticket = {"ticket": "How do I export my invoices as CSV?"}
        triage = served.outcome(
            served("POST", "/api/runs", {"kind": "workflow", "file": "triage.yaml", "input": ticket})
        )
        visit.go(f"runs/{triage['run_id']}/reel/2", "Reply")
        take(visit, "reel")
        visit.go("workflows/triage.yaml", "Valid")
        visit.page.get_by_label("Node classify").click()
        take(visit, "editor")
