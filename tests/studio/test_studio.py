import itertools
import json
import os
import re
import shutil
import threading
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from nova_ray.bundle import BUNDLE
from nova_ray.flowfile.document import read_document
from nova_ray.serve.app import description
from tests import designs
from tests.browser import AXE, CHROMIUM, Visit, chromium
from tests.projects import ACCEPT, CALC, FIX, WRONG, Nova, git, repository, wait_until
from tests.serving import Served

ROOT = Path(__file__).parents[2]
TRIAGE = (ROOT / "examples/workflows/triage.yaml").read_text()
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
LOOP = """
name: loop
state: {said: {reducer: append}}
nodes: {ask: {type: model, prompt: "Turn {{ len(said) }}", save: said, start: true}}
edges: [{from: ask, to: ask, max_visits: 12}]
"""
SUITE = "version: 1\ntarget: {prompt: 'Say {{ input }}'}\ncases: [{input: hi, expected: hi}]\nscorers: [exact]\n"
SUITE += "gates: {score: 0.5}"
turns, fixes = threading.Semaphore(0), itertools.cycle([WRONG, FIX, FIX])

needs_browser = pytest.mark.skipif(
    not (CHROMIUM and (BUNDLE / "index.html").exists() and AXE.exists()), reason="needs Chromium and Node"
)


def answer(prompt):
    if re.search(r"Turn \d", prompt):
        turns.acquire(timeout=60)
    if "You are a product designer" in prompt:
        return designs.answer(prompt)
    if "Review the change" in prompt:
        return ACCEPT
    if "Which answer is better" in prompt:
        return '{"reason": "", "better": "neither"}'
    if "Tea or coffee" in prompt:
        return json.dumps({"reason": MARKUP, "answer": "Coffee" if "SATURN" in prompt[:200] else "Tea"})
    return next(fixes) if "calc.py" in prompt else f"{MARKUP} on {prompt.split()[-1]}"


@pytest.fixture(scope="module")
def model(server):
    return server.model(answer)


@pytest.fixture(scope="module")
def served(tmp_path_factory, model, sandbox):
    folder = tmp_path_factory.mktemp("studio")
    files = {"triage.yaml": TRIAGE, "loop.yaml": LOOP, "hello.yaml": SUITE, "nova.toml": "rounds = 1"}
    nova = Nova(folder, NOVA_MODEL=model.spec, NOVA_ATTEMPTS="3", SPT_NOENV="1")
    with Served(nova, repository(folder / "work", CALC | files)) as serving:
        yield serving


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, served):
    yield (made := Visit(browser, served, reduced_motion="reduce"))
    made.context.close()
    assert made.faults == []


def test_the_published_openapi_file_is_current():
    assert json.loads((ROOT / "docs/openapi.json").read_text()) == description(), "nova schema --api"


@needs_browser
def test_a_link_lets_one_browser_in_and_the_pages_allow_no_other_source(visit, browser, served):
    expect(visit.page.get_by_text("No runs yet")).to_be_visible()
    assert "enter" not in visit.page.url
    stranger = browser.new_page()
    stranger.goto(visit.link)
    expect(stranger.get_by_text("This link was used already")).to_be_visible()
    assert stranger.evaluate("localStorage.length") == 0
    stranger.goto(re.search(r"http\S+", served.nova("studio", "--no-open", "--folder", served.folder).stdout)[0])
    expect(stranger.get_by_text("No runs yet")).to_be_visible()
    stranger.close()

    forged = {"code": visit.link.rpartition("/")[2].replace("-", "0-", 1)}
    assert httpx.post(f"{served.url}/api/sessions", json=forged).status_code == 401
    assert httpx.get(f"{served.url}/assets/..%2f..%2fdrafts.py").status_code == 401
    assert "default-src 'none'; script-src 'self'" in httpx.get(served.url).headers["content-security-policy"]
    plain = browser.new_page(java_script_enabled=False)
    plain.goto(f"{served.url}/welcome")
    expect(plain.get_by_role("heading", name="Four promises")).to_be_visible()
    plain.close()


@needs_browser
def test_a_workflow_is_drawn_run_approved_scrubbed_forked_and_compared(visit, served):
    page = visit.page
    visit.go("workflows", "triage.yaml")
    visit.button("New workflow").click()
    page.get_by_label("Name").fill("poem")
    visit.confirm("Create")
    page.get_by_label("New field").fill("topic")
    visit.button("Add").click()
    visit.button("+ Model").drag_to(page.locator(".canvas"), target_position={"x": 300, "y": 100})
    page.get_by_label("Prompt").fill("Write on {{ topik }}")
    expect(page.locator(".block.flawed")).to_contain_text("topik")
    page.get_by_label("Prompt").fill("Write on {{ topic }}")
    page.get_by_label("Save", exact=True).fill("text")
    visit.button("+ Gate").drag_to(page.locator(".canvas"), target_position={"x": 300, "y": 300})
    page.get_by_label("Question").fill("Good?")
    page.get_by_label("Details").fill("{{ text }}")
    page.get_by_label("Node model").locator(".source").drag_to(page.get_by_label("Node gate").locator(".target"))
    page.get_by_label("When").fill("len(text) > 0")
    visit.button("+ Swarm").click()
    expect(page.get_by_text("to mend")).to_be_visible()
    visit.button("Undo").click()
    expect(page.get_by_text("Valid", exact=True)).to_be_visible()
    visit.button("Run").click()
    page.get_by_role("dialog").get_by_label("topic").fill("tea")
    visit.confirm("Save and start")
    edges = read_document(served.folder / "poem.yaml")["edges"]
    assert edges == [{"from": "model", "to": "gate", "when": "len(text) > 0"}]

    expect(page.locator(".gate pre")).to_have_text(f"{MARKUP} on tea")
    expect(page.get_by_label("gate: waiting")).to_be_visible()
    visit.button("Approve").click()
    visit.reaches("Done")
    first = visit.run_id
    page.get_by_role("link", name="Reel").click()
    page.get_by_role("slider").press("Home")
    expect(page.locator(".said pre")).to_have_text(["Write on tea", f"{MARKUP} on tea"])
    visit.button("Fork here").click()
    page.get_by_role("dialog").get_by_label("topic").fill("rain")
    visit.confirm("Fork")
    expect(page.locator(".gate pre")).to_have_text(f"{MARKUP} on rain")
    assert visit.run_id != first
    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_role("heading", name="They part at model#1")).to_be_visible()
    visit.button("Cancel run").click()
    visit.confirm("Cancel run")
    visit.reaches("Cancelled")

    visit.go(f"runs/{first}/reel/2", "gate#1")
    visit.button("Rerun from here").click()
    visit.confirm("Rerun")
    visit.reaches("Waiting")
    assert served("GET", f"/api/runs/{first}")["model_calls"] == 1


@needs_browser
def test_a_reload_in_mid_run_loses_no_event_and_a_budget_is_topped_up(visit, served):
    run = served("POST", "/api/runs", {"kind": "workflow", "file": "loop.yaml", "budget": 1})
    visit.go(f"runs/{run['run_id']}/events", "Top up")
    visit.button("Top up").click()
    visit.page.get_by_label("New total in tokens").fill("100000")
    visit.confirm("Top up and go on")
    turns.release(4)
    expect(visit.page.get_by_text("ask#4 {")).to_be_visible()
    turns.release(4)
    visit.page.reload()
    visit.reaches("Running")
    turns.release(4)
    visit.reaches("Done")
    *records, _ = served.events(run["run_id"])
    expect(visit.page.locator(".log b")).to_have_text([record["kind"] for record in reversed(records)])


@needs_browser
def test_the_editor_works_by_keyboard_keeps_comments_and_follows_the_disk(visit, served):
    page, path = visit.page, served.folder / "triage.yaml"
    visit.go("workflows/triage.yaml", "Valid")
    page.get_by_label("Node count").press("Enter")
    page.get_by_label("Code").fill("print(1)")
    page.keyboard.press("Control+s")
    wait_until(lambda: "print(1)" in path.read_text())
    assert path.read_text() == TRIAGE.replace("print(len(text.split()))", "print(1)")

    path.write_text(TRIAGE.replace("Send these", "Mail these"))
    expect(page.get_by_label("Node review")).to_contain_text("Mail these")
    page.get_by_label("Node review").press("Enter")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Delete")
    expect(page.get_by_label("Node review")).to_have_count(0)
    path.write_text(TRIAGE)
    expect(page.get_by_text("This file has changed on disk")).to_be_visible()
    visit.button("Load that version").press("Enter")
    expect(page.get_by_label("Node review")).to_contain_text("Send these")
    stale = {"document": {"name": "x", "nodes": {}}, "revision": "old"}
    served("PUT", "/api/drafts", stale, params={"file": "triage.yaml"}, expect=409)
    served("PUT", "/api/drafts", stale | {"revision": ""}, params={"file": "hello.yaml"}, expect=400)
    served("PUT", "/api/drafts", stale | {"revision": ""}, params={"file": "../out.yaml"}, expect=403)
    assert path.read_text() == TRIAGE


@needs_browser
def test_a_design_is_changed_in_words_picked_on_the_canvas_and_remembered(visit, served, model):
    def ask(change):
        calls, gate = len(model.requests), served("GET", path)["gates"]
        page.get_by_label("A change").fill(change)
        visit.button("Ask for it").click()
        wait_until(lambda: served("GET", path)["gates"] not in (gate, []))
        expect(page.get_by_label("A change")).to_have_value("")
        return len(model.requests) - calls

    page = visit.page
    served("POST", "/api/runs", {"kind": "design", "request": "A shop", "out": "../out"}, expect=403)
    visit.button("New design").click()
    page.get_by_label("What to design").fill("A calm logbook")
    page.get_by_label("Folder").fill("app")
    page.get_by_label("Fetch its packages").uncheck()
    visit.confirm("Start design")
    visit.reaches("Waiting")
    path, prototype = f"/api/runs/{visit.run_id}", page.get_by_title("Prototype").content_frame
    page.get_by_title("Prototype").scroll_into_view_if_needed()
    link = prototype.get_by_role("link", name="Harvest").evaluate("link => link.getBoundingClientRect().toJSON()")
    frame = page.get_by_title("Prototype").bounding_box()  # which is scaled, and Playwright does not allow for that
    page.mouse.click(*(frame[axis] + (link[axis] + 20) * frame["width"] / 1280 for axis in "xy"))
    expect(prototype.get_by_role("heading", level=1)).to_have_text("Harvest")
    assert prototype.locator("body").evaluate("origin") == "null"
    assert ask("Dark, with serif headings") == 0
    expect(prototype.locator("html")).to_have_css("color-scheme", "dark")
    assert ask("Put a chart on the Supplies page") == 7  # its sections, their three contents, and three variants
    assert ask("Remove the Inspections page") == 0
    assert ask("Add a page for orders") == 8
    visit.button("iPhone").click()
    expect(prototype.locator(".masthead")).to_have_css("padding-top", "73px")
    page.get_by_label("Column").check()
    assert visit.violations() == []
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/design.png", full_page=True)
    visit.button("Build these").click()
    visit.reaches("Done")
    design = json.loads((served.folder / "app/design/design.json").read_text())
    assert [each["id"] for each in design["pages"]] == ["apiary", "harvest", "supplies", "apiary2"]
    assert design["pages"][0]["picked"] == 2 and "chart" in str(design["pages"][2])
    learned = served("GET", "/api/taste")
    assert len(learned) == 3

    again = {"kind": "design", "request": "A shop", "out": "again", "yes": True, "install": False}
    assert {each["layout"] for each in served.outcome(served("POST", "/api/runs", again))["pages"]} == {"column"}
    assert json.loads((served.folder / "again/design/design.json").read_text())["look"]["dark"]
    for rule in learned:
        served("DELETE", f"/api/memories/{rule['id']}")
    for made in ("app", "again"):
        shutil.rmtree(served.folder / made)


def press(page, name):
    """With Tab and Enter alone."""
    expect(page.get_by_text(name, exact=True).first).to_be_enabled()
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return page.keyboard.press("Enter")
    pytest.fail(f"Tab does not reach {name}")


@needs_browser
def test_a_build_ships_by_keyboard_and_every_page_is_accessible_at_every_width(visit, served):
    page = visit.page
    orders = [{"kind": "eval", "file": "hello.yaml"}, {"kind": "debate", "question": "Tea or coffee?"}]
    _, debate = [served.outcome(served("POST", "/api/runs", order))["run_id"] for order in orders]
    page.get_by_label("What should change?").fill("Fix add")
    press(page, "Start build")
    for question in ("Go ahead with this plan?", "Ship this change?"):
        expect(page.get_by_role("heading", name=question)).to_be_visible()
        assert visit.violations() == []
        press(page, "Approve")
    visit.reaches("Verified")
    build = served("GET", f"/api/runs/{visit.run_id}")
    assert "a + b" in git(served.folder, "show", f"{build['branch']}:calc.py")

    visit.go("operations/taste", "No rules yet")
    press(page, "Add a rule")
    page.get_by_role("dialog").get_by_label("Rule").fill(f"Short names {MARKUP}")
    assert visit.violations() == []
    visit.confirm("Add")
    press(page, "Halt everything")
    visit.confirm("Halt")
    assert served("GET", "/api/status")["halted"]
    press(page, "Lift the halt")
    expect(page.get_by_text("All runs are halted")).to_have_count(0)

    run = f"runs/{build['run_id']}"
    pages = {
        "runs": "Fix add",
        run: "The verified change",
        f"{run}/reel/6": "Prompt",
        f"{run}/swarm": "won, because",
        f"{run}/trace": "Waterfall",
        f"{run}/compare": "Nothing to compare",
        f"{run}/events": "The journal",
        f"runs/{debate}/debate": "Decided: Tea",
        "runs/none": "There is no run",
        "workflows": "loop.yaml",
        "workflows/triage.yaml": "Valid",
        "dailies": "below 0.5",
        "operations": "Calls made for it",
        "operations/sandboxes": "policy.rego",
        "operations/budgets": "Not priced",
        "operations/memory": "Search",
        "operations/taste": MARKUP,
        "operations/sync": "Sync is off",
        "operations/audit": "Who",
        "welcome": "Four promises",
    }
    for number, (path, showing) in enumerate(pages.items()):
        visit.go(path, showing)
        for width, theme in [(375, "dark"), (768, "dark"), (1280, "light")]:
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=theme)
            assert visit.overflow() <= 0, (path, width)
            assert width == 768 or visit.violations() == [], (path, theme)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{width}-{number:02}.png", full_page=True)
