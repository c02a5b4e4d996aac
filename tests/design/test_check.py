import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nova_actors.errors import UsageError
from nova_ray.design import check as checking
from nova_ray.design.check import check, find_browser
from tests.browser import AXE, CHROMIUM

needs_browser = pytest.mark.skipif(not (CHROMIUM and AXE.exists()), reason="needs Chromium and `make studio`")

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Site</title>
<meta name="viewport" content="width=device-width">
<style>button, nav a, summary, label { display: inline-block; min-width: 44px; min-height: 44px }</style>"""

CLEAN = """
<style>#skip { position: absolute; padding: 16px } #skip:not(:focus) { top: -99px }</style>
<a id="skip" href="#top">Skip</a><nav><a href="#/">Home</a> <a href="#/form">Form</a></nav><main></main>
<template id="home"><h1>Home</h1><p>Read <a href="notes.txt">the notes</a>, or <a href="#möre">more</a>.</p>
  <button aria-haspopup="dialog" onclick="box.showModal()">Open</button>
  <dialog id="box" aria-label="Box"><form method="dialog"><button>Close</button></form></dialog>
  <details id="möre"><summary>More</summary><button>Folded</button></details></template>
<template id="form"><h1>Form</h1><form onsubmit="said.textContent = 'Saved'; return false">
  <label>Email <input type="email" required></label> <label>Day <input type="date" required></label>
  <label><input type="radio" name="size">Small</label> <label><input type="radio" name="size">Large</label>
  <button>Save</button><p id="said" role="status"></p></form></template>
<script>
  const main = document.querySelector("main");
  main.innerHTML = '<p role="status" aria-busy="true">Loading</p>';
  fetch("notes.txt").then(() => main.replaceChildren(window[location.hash.slice(2) || "home"].content));
</script>"""

BROKEN = """
<nav><a href="gone.html">Gone</a> <a href="/route">Route</a> <a href="#lost">Lost</a> <a href="trap.html">Trap</a></nav>
<p id="faint" style="color: #ccc">Faint</p><p id="wide" style="width: 500px">Wide</p>
<p id="fake" style="cursor: pointer">Fake</p><button id="skipped" tabindex="-1">Skipped</button>
<button id="bare" style="outline: none">Bare</button><button id="tiny" style="min-height: 30px">Tiny</button>
<button id="loose" aria-haspopup="dialog" onclick="panel.hidden = false">Loose</button>
<button id="forgetful" aria-haspopup="dialog" onclick="this.blur(); box.showModal()">Forgetful</button>
<div id="panel" role="dialog" aria-label="Panel" hidden>Panel</div>
<dialog id="box" aria-label="Box"><button>Close</button></dialog>
<form id="mute" onsubmit="return false"><label>Name <input required></label><button>Save</button></form>
<script>
  if (location.pathname === "/route") document.body.innerHTML = "<h1 data-not-found>Not found</h1>";
  else if (!location.hash) {
    fetch("missing.json");
    fetch("ELSEWHERE").catch(() => {});
    console.error("Logged");
    throw new Error("Thrown");
  }
</script>"""
TRAP = """<button id="trap" onkeydown="return false">Trap</button>"""


def site(folder, **pages):
    for name, body in pages.items():
        (folder / f"{name}.html").write_text(HEAD + body, encoding="utf-8")
    (folder / "notes.txt").write_text("Notes")
    return folder


@pytest.fixture
def elsewhere():
    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            server.calls += 1

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = 0
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@needs_browser
def test_a_clean_site_has_no_problems(tmp_path):
    findings = check(site(tmp_path, index=CLEAN), AXE)
    assert (findings.pages, findings.problems) == (["/", "/#/form"], [])


@needs_browser
def test_each_broken_rule_is_reported_once_with_its_element(tmp_path, elsewhere):
    outside = f"http://127.0.0.1:{elsewhere.server_port}/"
    findings = check(site(tmp_path, index=BROKEN.replace("ELSEWHERE", outside), trap=TRAP), AXE)
    expected = [
        ("/", 1280, "link", 'a "Gone" leads to /gone.html, which answers 404'),
        ("/", 1280, "link", 'a "Route" leads to /route, a not-found page'),
        ("/", 1280, "link", 'a "Lost" leads to /#lost'),
        ("/", 1280, "page-error", "Thrown"),
        ("/", 1280, "console", "Logged"),
        ("/", 1280, "request", "/missing.json answers 404"),
        ("/", 1280, "request", f"{outside} is outside"),
        ("/", 1280, "axe/color-contrast", "p#faint"),
        ("/", 1280, "semantics", "p#fake"),
        ("/", 1280, "keyboard", "button#skipped"),
        ("/", 1280, "focus-visible", "button#bare"),
        ("/", 375, "overflow", "p#wide"),
        ("/", 375, "touch-target", "button#tiny"),
        ("/", 375, "dialog-focus", "button#loose"),
        ("/", 375, "dialog-focus", 'div#panel "Panel" lets Tab out'),
        ("/", 375, "dialog-escape", "div#panel"),
        ("/", 375, "dialog-return", "button#forgetful"),
        ("/", 375, "live-region", "form#mute"),
        ("/trap.html", 1280, "keyboard-trap", "button#trap"),
    ]

    def brief(problem):
        start = next((start for *_, start in expected if problem.message.startswith(start)), problem.message)
        return problem.page, problem.width, problem.rule, start

    assert sorted(map(brief, findings.problems)) == sorted(expected)
    assert elsewhere.calls == 0


@needs_browser
def test_a_form_may_navigate_and_a_crawl_that_stops_early_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "MAX_PAGES", 1)
    body = '<p>See <a href="?next">the next</a>.</p><form method="post"><button>Send</button></form>'
    findings = check(site(tmp_path, index=body), AXE)
    assert [(each.rule, "/?next" in each.message) for each in findings.problems] == [("unchecked", True)]


def test_what_is_missing_is_named_with_the_next_step(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="npm run build"):
        check(tmp_path, AXE)
    with pytest.raises(UsageError, match="npm install"):
        check(site(tmp_path, index=""), tmp_path / "axe.js")
    monkeypatch.setattr(checking, "BROWSERS", ())
    assert find_browser() is None
    with pytest.raises(UsageError, match=r"No browser.*NOVA_BROWSER"):
        check(tmp_path, tmp_path / "notes.txt")
    monkeypatch.setenv("NOVA_BROWSER", str(tmp_path / "absent"))
    with pytest.raises(UsageError, match=r"did not start.*NOVA_BROWSER"):
        check(tmp_path, tmp_path / "notes.txt")
