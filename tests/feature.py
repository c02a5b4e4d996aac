"""A scripted team for a five-task feature, on which everything that can go wrong does so once."""

import json
import re

from tests.projects import wait_until, write

SHOP = {
    "shop/__init__.py": "FEATURES = []\n",
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_cart.py": "from shop.cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    "README.md": "# Shop\n",
}
REQUEST = "Add discounts, tax, a ledger and receipts, and document them."
HINT = "Receipts are in euros."
TESTS = """tests/test_feature.py
```python
def test_features():
    import shop
    assert sorted(shop.FEATURES) == ["discount", "tax"]


def test_receipt():
    from shop.receipt import receipt
    assert receipt([100]) == "108 EUR"
```"""
TASKS = [
    {"id": "discount", "goal": "Write discounts.", "files": ["shop/discount.py", "shop/__init__.py"]},
    {"id": "tax", "goal": "Write tax.", "files": ["shop/tax.py", "shop/__init__.py"]},
    {"id": "ledger", "goal": "Write the ledger.", "needs": "databases", "files": ["shop/ledger.py"]},
    {"id": "docs", "goal": "Write the docs.", "needs": "docs", "files": ["README.md"]},
    {"id": "receipt", "goal": "Write receipts.", "files": ["shop/receipt.py"], "after": ["discount", "tax"]},
]
RECEIPT = """from shop.cart import total
from shop.discount import discount
from shop.tax import tax


def receipt(prices):
    return f"{tax(discount(total(prices))):.0f} UNIT"
"""


def file(path, text):
    return f"{path}\n```python\n{text}```\n"


def register(prompt, name):
    listed = re.search(r"FEATURES = (\[.*\])", prompt)[1]
    return file("shop/__init__.py", f"FEATURES = {json.dumps([*json.loads(listed), name])}\n")


def answer(prompt):
    agent = re.search(r"You are (\w+)", prompt)[1]
    if "Which plan delivers" in prompt:
        own = {"SUN": "Plan A", "JUPITER": "Plan B", "EARTH": "Plan A" if "Answers so far" in prompt else "neither"}
        return json.dumps({"reason": "I disagree with Plan B", "answer": own[agent]})
    if agent == "ATLAS":
        return json.dumps({"kind": "feature", "projects": [{"goal": REQUEST + HINT * (HINT in prompt)}]})
    if agent in ("SUN", "JUPITER"):
        if "# What failed" in prompt or HINT in prompt:
            return json.dumps({"tasks": [TASKS[-1] | {"after": []}]})
        if "nobody" not in prompt:
            return json.dumps({"tasks": [TASKS[0] | {"needs": "nobody"}]})
        return json.dumps({"tasks": TASKS if agent == "SUN" else TASKS[:2]})
    if agent == "SATURN":
        return TESTS
    if agent == "MERCURY":
        findings = [] if "VERSION" in prompt else ["It has no version."]
        return json.dumps({"findings": findings, "accept": not findings})
    task = prompt.rpartition("# Request\n")[2]
    if task.startswith("Write discounts"):
        return file("shop/discount.py", "def discount(x):\n    return x * 0.9\n") + register(prompt, "discount")
    if task.startswith("Write tax"):
        return file("shop/tax.py", "def tax(x):\n    return x * 1.2\n") + register(prompt, "tax")
    if task.startswith("Write the ledger"):
        return file("shop/ledger.py", "ROWS = []\n")
    if task.startswith("Write the docs"):
        return "README.md\n```\n# Shop\n\nIt has receipts.\n```"
    if task.startswith("Write receipts"):
        return file("shop/receipt.py", RECEIPT.replace("UNIT", "EUR" if HINT in prompt else "USD"))
    return file("shop/version.py", "VERSION = 1\n")


HOOKS = """\
import os, time
from nova_ray.cascade.hooks import PHASES

def log(line):
    with open(os.path.join(os.path.dirname(__file__), "events"), "a") as file:
        print(line, file=file)

def ending(event):
    mark = os.path.join(os.path.dirname(__file__), event.name)
    if os.path.exists(mark):  # the phase has done its work, and is not yet recorded as finished
        os.rename(mark, mark + ".reached")
        time.sleep(600)
    log(event.name)

def on_transition(event):
    log(f"{event.source}>{event.target}")

globals().update({f"after_{phase}": ending for phase in PHASES})
"""


def build_with_kills(nova, repo, model, phases):
    """Kills the command once in each of these phases, answers the team's question, and returns the result."""
    hooks = nova.home.parent / "hooks"
    write(hooks, {"hooks.py": HOOKS} | {f"after_{phase}": "" for phase in phases})
    command = ["build", REQUEST, "--repo", repo, "--model", model.spec, "--yes", "--hooks", hooks / "hooks.py"]
    command += ["--attempts", 1]
    questions = []
    while True:
        process = nova.start(*command, "--json")
        wait_until(lambda process=process: process.poll() is not None or any(hooks.glob("*.reached")), 300)
        if reached := next(hooks.glob("*.reached"), None):
            process.kill()
            process.communicate()
            wait_until(lambda: not nova.processes())
            reached.unlink()
            command = ["resume", "last"]
        elif (result := json.loads(process.communicate()[0]))["status"] == "waiting" and not questions:
            questions, command = result["gates"], ["approve", "last", "--comment", HINT]
        else:
            assert not any(hooks.glob("after_*")), "a phase was never reached"
            return result, questions, (hooks / "events").read_text().split()
