from nova_actors.agents.definition import Agent
from nova_actors.teamwork.swarm import Attempt
from nova_ray.build.context import Leads
from nova_ray.build.guard import Guard
from nova_ray.build.prompts import Allowance, Brief
from nova_ray.codemap.tree import Tree
from tests.projects import CALC, archive

FAILURES = {"test_calc.py::test_add": "test_calc.py:5: in test_add\n    assert add(2, 3) == 5\nE   assert -1 == 5"}


def ask(files, failures=FAILURES, *, room=8000, small=False, number=1):
    tree = Tree.open(archive(files))
    leads = Leads(tree, Guard(frozenset()), "Make the tests pass", failures)
    attempt = Attempt(number, Agent(name="MARS"), "Think first.")
    return Brief("Make the tests pass", tree, leads, attempt, Allowance(room, 500, small), "").write()


def test_the_prompt_holds_the_code_that_the_failure_leads_to_and_not_the_rest():
    files = CALC | {f"other/m{n}.py": f"def unrelated_{n}(): pass\n" for n in range(500)}
    files |= {"calc.py": "from lib.deep import minus\n\ndef add(a, b):\n    return minus(a, b)\n"}
    request, shown = ask(files | {"lib/deep.py": "def minus(a, b):\n    return a - b\n"})
    assert shown == ["calc.py", "lib/deep.py"]
    assert all(
        part in request.messages[0].text for part in ("return a - b", "assert -1 == 5", "def test_add", "Think first.")
    )
    assert "unrelated" not in request.messages[0].text


def test_a_huge_file_is_cut_to_the_definitions_that_matter():
    filler = "".join(f"def filler_{n}():\n    return {n}\n\n\n" for n in range(5000))
    request, _ = ask(CALC | {"calc.py": filler + CALC["calc.py"]})
    assert "return a - b" in request.messages[0].text
    assert request.input_bound <= 8100


def test_a_key_in_source_code_is_hidden():
    request, _ = ask(CALC | {"calc.py": f"KEY = 'sk-{'a1' * 15}'\n" + CALC["calc.py"]})
    assert "a1a1" not in request.messages[0].text


def test_a_small_model_gets_one_function_begun_for_it():
    first, second = (ask(CALC, small=True, number=number)[0] for number in (1, 2))
    assert first.prefill == "```python\ndef add(a, b):"
    assert "assert add(2, 3) == 5" in first.messages[0].text
    assert ["a - b" in request.messages[0].text for request in (first, second)] == [False, True]


def test_a_small_model_is_stopped_before_it_rewrites_a_function_that_it_has_not_seen():
    tests = "from calc import *\n\ndef test_add():\n    assert double(add(2, 3)) == 10\n"
    assert "\ndef double(" in ask(CALC | {"test_calc.py": tests}, small=True)[0].stop


def test_a_small_model_is_asked_for_a_function_that_is_missing():
    failures = {"test_calc.py": "E   ImportError: cannot import name 'add' from 'calc'"}
    request, shown = ask(CALC | {"calc.py": "X = 1\n"}, failures, small=True)
    assert (request.prefill, shown) == ("```python\ndef add(", ["calc.py"])
    assert "assert add(2, 3) == 5" in request.messages[0].text


def test_so_is_one_that_the_request_names_and_a_test_cannot_find():
    failures = {"test_calc.py::test_add": "E   NameError: name 'tests' is not defined"}
    assert ask(CALC, failures, small=True)[0].prefill == "```python\ndef tests("
