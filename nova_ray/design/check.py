"""Uses a built site in a real browser, as a person with a phone or a keyboard would, and lists what is wrong."""

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Error, Request, Response, sync_playwright
from pydantic import BaseModel, ConfigDict

from nova_actors.errors import UsageError

PHONE, TABLET, DESKTOP = 375, 768, 1280
MAX_PAGES, MAX_DIALOGS, MAX_TABS = 50, 10, 1000
BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    *("microsoft-edge", "microsoft-edge-stable", "msedge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True)

    page: str
    width: int
    """The first at which it was seen."""
    rule: str
    message: str


class Findings(BaseModel):
    pages: list[str]
    problems: list[Finding]


def find_browser() -> str | None:
    return os.environ.get("NOVA_BROWSER") or next(filter(None, map(shutil.which, BROWSERS)), None)


def check(site: Path, axe: Path) -> Findings:
    """`site` is a folder of built files, and `axe` is axe-core's script."""
    if not (site / "index.html").is_file():
        raise UsageError(f"There is no index.html in {site}. Build the app first, with `npm run build`.")
    if not axe.is_file():
        raise UsageError(f"axe-core is not at {axe}. Install it with `npm install --save-dev axe-core`.")
    with _serving(site) as origin, _browser(origin) as browser:
        return _Visit(browser, origin, axe).crawl()


class _Files(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if not self.path.startswith("/"):  # asked as a proxy, for another host
            self.close_connection = True
            return
        file = Path(self.translate_path(self.path))
        if not os.path.exists(file):
            if file.name == "favicon.ico":  # the browser asks for it unbidden
                self.send_response(204)
                return self.end_headers()
            if not file.suffix and self.headers["Sec-Fetch-Mode"] == "navigate":  # it may be a route of the app
                self.path = "/index.html"
        with contextlib.suppress(ConnectionError):
            super().do_GET()

    def list_directory(self, path: str | os.PathLike[str]) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        """Stands in for the back end, so that a form can be submitted."""
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path.startswith("/"):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"{}")

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def _serving(site: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=str(site))) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def _browser(origin: str) -> Iterator[Browser]:
    advice = "Install Chrome, Chromium or Edge, or set NOVA_BROWSER to the path of one."
    if not (program := find_browser()):
        raise UsageError(f"No browser was found. {advice}")
    flags = [
        # All else, sockets and the browser's own calls too, goes to a proxy that forwards nothing.
        f"--proxy-server={origin}",
        f"--proxy-bypass-list=<-loopback>;{origin.removeprefix('http://')}",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--disable-quic",
        "--disable-gpu",
    ]
    with sync_playwright() as driver:
        try:
            browser = driver.chromium.launch(executable_path=shutil.which(program) or program, args=flags)
        except Error as error:
            raise UsageError(f"The browser {program} did not start ({_first_line(error.message)}). {advice}") from error
        with browser:
            yield browser


class _Visit:
    def __init__(self, browser: Browser, origin: str, axe: Path) -> None:
        self.origin, self.axe = origin, axe.read_text(encoding="utf-8")
        self.path, self.width = "/", DESKTOP
        self.problems: dict[tuple[str, str, str], Finding] = {}
        self.pending: set[Request] = set()
        context = browser.new_context(viewport={"width": DESKTOP, "height": 800}, service_workers="block")
        context.add_init_script(path=Path(__file__).with_suffix(".js"))
        self.page = page = context.new_page()
        page.on("pageerror", lambda error: self.note("page-error", _first_line(error.message)))
        page.on("console", self.on_console)
        page.on("request", lambda request: self.pending.add(request))
        page.on("requestfinished", lambda request: self.pending.discard(request))
        page.on("requestfailed", self.on_failure)
        page.on("response", self.on_response)

    def crawl(self) -> Findings:
        pages: dict[str, str] = {}  # the text of each
        queue = [("/", "/", "The site's address", False)]
        known = {"/"}
        for count, (path, source, link, is_fragment) in enumerate(queue):
            if count == MAX_PAGES:
                self.note("unchecked", f"The check stops at {MAX_PAGES} pages, and left out {path} and any later", "/")
                break
            try:
                fault = self.open(path)
                if fault is None:
                    continue
                text = "" if fault else self.ask("text")
                if is_fragment and text == pages.get(source):
                    fault = "a part of the page that does not exist"
                if fault:
                    self.note("link", f"{link} leads to {path}, {fault}", source)
                    continue
                pages[path] = text
                for each in self.ask("links"):
                    if (target := _plain(each["path"])) not in known:
                        known.add(target)
                        queue.append((target, path, each["name"], each["fragment"]))
                self.examine()
            except Error as error:
                self.note("unchecked", f"The check of this page broke off: {_first_line(error.message)}")
        return Findings(pages=[*pages], problems=[*self.problems.values()])

    def open(self, path: str) -> str | None:
        """Says what is there in place of a page: nothing if all is well, and None for a file of another kind."""
        self.page.goto("about:blank")  # or a change of fragment would keep the last page's state
        self.pending.clear()
        self.path = path
        self.resize(DESKTOP)
        answer = self.page.request.get(self.origin + path, headers={"Sec-Fetch-Mode": "navigate"})
        if not answer.ok:
            return f"which answers {answer.status}"
        if "html" not in answer.headers["content-type"]:
            return None
        self.page.goto(self.origin + path)
        self.page.evaluate(self.axe)
        for _ in range(100):
            if not self.pending:
                break
            self.page.wait_for_timeout(30)
        return self.ask("arrive") or ""

    def examine(self) -> None:
        for width in (DESKTOP, TABLET, PHONE):
            self.resize(width)
            self.report("inspect", width == PHONE)
            if width != TABLET:
                self.tab_through()
        for at in range(MAX_DIALOGS):
            if not self.ask("focusOpener", at):
                break
            self.try_dialog()
        for at in range(self.ask("countForms")):
            if at:
                self.open(self.path)
            try:
                self.report("submit", at)
            except Error as error:
                if "navigat" not in error.message:
                    raise
                self.page.wait_for_load_state()

    def tab_through(self) -> None:
        self.ask("startWalk")
        for _ in range(MAX_TABS):
            self.page.keyboard.press("Tab")
            if not self.ask("step"):
                break
        self.report("endWalk")

    def try_dialog(self) -> None:
        self.page.keyboard.press("Enter")
        self.report("opened")
        if not self.ask("hasDialog"):
            return
        self.report("inspect", True)
        self.tab_through()
        self.page.keyboard.press("Escape")
        self.report("closed")
        if self.ask("hasDialog"):
            self.open(self.path)
            self.resize(PHONE)

    def resize(self, width: int) -> None:
        self.width = width
        self.page.set_viewport_size({"width": width, "height": 800})

    def ask(self, function: str, argument: object = None) -> Any:
        return self.page.evaluate(f"novaCheck.{function}", argument)

    def report(self, function: str, argument: object = None) -> None:
        for found in self.ask(function, argument):
            self.note(found["rule"], found["message"])

    def note(self, rule: str, message: str, page: str | None = None) -> None:
        problem = Finding(page=page or self.path, width=self.width, rule=rule, message=message.replace(self.origin, ""))
        self.problems.setdefault((problem.page, rule, problem.message), problem)

    def on_console(self, message: ConsoleMessage) -> None:
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.note("console", _first_line(message.text))

    def on_failure(self, request: Request) -> None:
        self.pending.discard(request)
        if not request.url.startswith(f"{self.origin}/"):
            self.note("request", f"{request.url} is outside the site, and was blocked")
        elif request.failure != "net::ERR_ABORTED":
            self.note("request", f"{request.url} failed: {request.failure}")

    def on_response(self, response: Response) -> None:
        if response.status >= 400:
            self.note("request", f"{response.url} answers {response.status}")


def _plain(path: str) -> str:
    """One spelling for the addresses of a page."""
    path = path.removesuffix("#/")
    return path.removesuffix("index.html") if path.endswith("/index.html") else path


def _first_line(text: str) -> str:
    return text.partition("\n")[0][:300]
