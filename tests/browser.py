"""The studio in a real Chromium."""

import contextlib
import os
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from nova_ray.serve.links import running

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
AXE = Path(__file__).parents[1] / "studio/node_modules/axe-core/axe.min.js"
AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}

expect.set_options(timeout=int(os.environ.get("BROWSER_WAIT_MS", 60_000)))


@contextlib.contextmanager
def chromium():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic", "--disable-gpu"])


class Visit:
    """A browser that came in by a link, and what went wrong in it."""

    def __init__(self, browser, served, **options):
        self.url, self.faults = served.url, []
        self.context = browser.new_context(viewport={"width": 1280, "height": 800}, **options)
        self.page = page = self.context.new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._hear)
        page.on("request", lambda request: request.url.startswith(self.url) or self.faults.append(request.url))
        self.link = next(running(served.nova.home)).link()
        page.goto(self.link)
        expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()

    def _hear(self, message):
        if message.type in ("error", "warning") and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def go(self, path, showing):
        self.page.goto(f"{self.url}/{'#/' * (path != 'welcome')}{path}")
        expect(self.page.get_by_text(showing).locator("visible=true").first).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def confirm(self, name):
        self.button(name, self.page.get_by_role("dialog")).click()
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def reaches(self, status):
        expect(self.page.locator(".facts [role=status]")).to_have_text(status)

    @property
    def run_id(self):
        return self.page.url.partition("#/runs/")[2].partition("/")[0]

    def violations(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        found = self.page.evaluate("options => axe.run(options)", AA)["violations"]
        return [(each["id"], node["html"], node["failureSummary"]) for each in found for node in each["nodes"][:3]]

    def overflow(self):
        return self.page.evaluate("document.documentElement.scrollWidth - innerWidth")
