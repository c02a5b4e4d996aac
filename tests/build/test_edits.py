import pytest
from hypothesis import given
from hypothesis import strategies as st

from nova_ray.build.edits import Editor
from nova_ray.build.guard import Guard
from nova_ray.build.replies import EditError
from nova_ray.codemap.tree import Tree
from tests.projects import CALC, FIX, archive

FIXED = CALC["calc.py"].replace("a - b", "a + b").encode()
SHAPES = '''"""Shapes."""
import math

SIDES = 4


class Square:
    def __init__(self, side):
        self.side = side

    @property
    def area(self):
        """In square metres."""
        return 0


def circle(r):
    return math.pi * r


if __name__ == "__main__":
    print(circle(1))
'''


def edit(reply, files=CALC):
    tree = Tree.open(archive(files))
    guard = Guard(frozenset(), locked=("link.py",), ignored=("build",))
    return dict(Editor(tree, guard, guard.editable(tree)).apply(reply).changes)


def block(search, replace, path="calc.py"):
    return f"{path}\n<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n"


REPLACE = block("    return a - b", "    return a + b", "").strip()


@pytest.mark.parametrize(
    "reply",
    [
        FIX,
        FIX.replace("\n", "\r\n"),
        FIX.removesuffix("```"),
        "def add(a, b):\n    return a + b",
        f"<think>```python\ndef double(a): pass\n```</think>{FIX}",
        f"Here you go:\n\n{FIX}\n\nTry it:\n```python\nprint(add(1, 2))\n```\n```bash\npytest\n```",
        "```python\ndef add(a, b):\n    return a + b\n\nresult = add(1, 2)\nprint(result)\n```",
        f"calc.py\n{FIX}",
        f"{FIX}\nAdd this to `README.md`:\n```\nAdds.\n```\nThen run `test_calc.py`:\n```bash\npytest -q\n```",
        "1. Fix it:\n\n" + "".join(f"    {line}\n" for line in FIX.split("\n")),
        "```diff\n--- a/calc.py\n+++ b/calc.py\n@@ -9,2 +9,2 @@\n"
        " def add(a, b):\n-    return a - b\n+    return a + b\n```",
        f"Maybe:\n```python\ndef double(a): pass\n```\n</think>\n{FIX}",
        f"calc.py\n{REPLACE}",
        f"calc.py\n```python\n{REPLACE}\n```",
        f"```python\ncalc.py\n{REPLACE}\n```\nDone.",
        f"```\n{REPLACE}\n```",
        block("a - b", "a + b"),
        block("    return a - b  ", "    return a + b", "./calc.py"),
        *(
            f"{heading}\n```python\n{FIXED.decode()}```"
            for heading in ["calc.py", "**calc.py**", "### `calc.py`", "File: calc.py", "Here is the new `calc.py`:"]
        ),
        f"```python\n# calc.py\n{FIXED.decode()}```",
        f"```python calc.py\n{FIXED.decode()}```",
        f"```python\n{FIXED.decode()}```",
        f"calc.py\n{FIX}\ntest_calc.py\n```python\n{CALC['test_calc.py']}```",
    ],
)
def test_every_form_of_one_fix_gives_the_same_file(reply):
    assert edit(reply) == {"calc.py": FIXED}


@pytest.mark.parametrize("reply", [FIX, f"calc.py\n{REPLACE}"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n", 2).encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n# café\n{text}".encode("latin-1"),
        lambda text: text.encode() + b"# \xff\x0c stray bytes\n",
        lambda text: text.rstrip().encode(),
    ],
)
def test_a_one_line_edit_changes_only_that_line(reply, saved):
    original = saved(CALC["calc.py"])
    changed = edit(reply, {"calc.py": original})["calc.py"]
    assert changed == original.replace(b"a - b", b"a + b")


@pytest.mark.parametrize("step", ["\t", "  ", " " * 8])
def test_a_function_takes_the_files_indent_and_its_strings_keep_theirs(step):
    def source(step, value):
        return f'class A:\n{step}def f(self):\n{step * 2}if self:\n{step * 3}return """\n    {value}"""\n'

    changed = edit(f"a.py\n```python\n{source('    ', 2)}```", {"a.py": f"{source(step, 1)}\n\nB = 1\n".encode()})
    assert changed == {"a.py": f"{source(step, 2)}\n\nB = 1\n".encode()}


@given(st.lists(st.tuples(st.text("ab \t\x0cé", max_size=3), st.sampled_from(["\n", "\r\n"])), min_size=1), st.data())
def test_replacing_any_line_of_any_file_keeps_every_other_byte(rows, data):
    lines = [f"{number}:{text}.{ending}" for number, (text, ending) in enumerate(rows)]
    line = data.draw(st.sampled_from(lines)).rstrip("\r\n")
    original = "".join(f"<{row}" for row in lines).encode()
    changed = edit(block(f"<{line}", "<new", "notes.txt"), {"notes.txt": original})["notes.txt"]
    assert changed == original.replace(f"<{line}".encode(), b"<new")


@given(st.lists(st.sampled_from([*REPLACE.split("\n"), *FIX.split("\n"), "calc.py", "x.py", "class A:", "\0", "\t"])))
def test_any_reply_is_applied_or_refused_with_a_reason(lines):
    try:
        assert edit("\n".join(lines))
    except EditError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (block("    return 7", "x"), "matches nowhere"),
        (block("return a", "x"), "matches 2 places"),
        (f"calc.py\n{REPLACE}\n" + block("absent", "x"), "matches nowhere"),
        ("calc.py\n<<<<<<< SEARCH\nx\n=======\ny", "lacks its"),
        ("I cannot help with that.", "changed nothing"),
        ("```python\ndef add(a, b:\n```", "not valid Python"),
        ("```python\ndef add(a, b):\n    # ... rest of the code\n    pass\n```", "leaves a part out"),
        (block("== 5", "== -1", "test_calc.py"), "tests and their configuration"),
        *(
            (f"{path}\n```\nx = 1\n```", "tests and their configuration")
            for path in ["conftest.py", "pytest.ini", "pyproject.toml", "tests/data.json", "sitecustomize.py"]
        ),
        ("unittest.py\n```\nx = 1\n```", "hide a module"),
        ("prod.env\n```\nx = 1\n```", "secret"),
        ("link.py\n```\nx = 1\n```", "a link"),
        ("build/x.py\n```\nx = 1\n```", "git ignores"),
        ("Calc.py\n```\nx = 1\n```", "clashes"),
        *((f"{path}\n```\nx = 1\n```", "inside the project") for path in ["../x.py", "/etc/x.py", ".git/x.py"]),
    ],
)
def test_a_bad_edit_changes_nothing_and_says_why(reply, reason):
    with pytest.raises(EditError, match=reason):
        edit(reply)


@pytest.mark.parametrize(
    "code",
    [
        "def area(self):\n    return self.side**2",
        "    def area(self):\n        return self.side**2",
        "class Square:\n    @property\n    def area(self):\n        return self.side**2",
    ],
)
def test_a_method_replaces_its_namesake_and_the_rest_stays(code):
    changed = edit(f"```python\n{code}\n```", {"shapes.py": SHAPES})
    assert changed["shapes.py"].decode() == SHAPES.replace("return 0", "return self.side**2")


def test_a_function_brings_its_imports_constants_and_helpers():
    code = "import os\nfrom functools import cache\nTWO = 2\n\n@cache\ndef squared(r):\n    return r**TWO\n\n"
    code += "def circle(r):\n    return operator.mul(math.pi, squared(r))"
    text = edit(f"```python\n{code}\n```", {"shapes.py": SHAPES})["shapes.py"].decode()
    module = {"__name__": "shapes"}
    exec(text, module)
    assert round(module["circle"](2), 2) == 12.57
    assert "import os" not in text
    assert text.index("def squared") < text.index("__main__")


def test_a_function_with_namesakes_in_two_files_needs_a_file_name():
    files = CALC | {"other.py": "def add(a, b):\n    return 0\n"}
    with pytest.raises(EditError, match="unclear which file"):
        edit(FIX, files)
    assert list(edit(f"other.py\n{FIX}", files)) == ["other.py"]


def test_a_usage_example_does_not_pass_for_the_whole_module():
    module = '"""Sums."""\nimport sys\n\n\ndef add(a, b):\n    return a - b\n\n\n'
    module += 'if __name__ == "__main__":\n    sys.exit()\n'
    code = 'import os\ndef add(a, b):\n    return a + b\nprint(add(1, 2))\nif __name__ == "__main__":\n    pass'
    for heading in ("", "calc.py\n"):
        changed = edit(f"{heading}```python\n{code}\n```", {"calc.py": module})
        assert changed["calc.py"].decode() == module.replace("a - b", "a + b")


def test_a_snippet_does_not_replace_a_file():
    with pytest.raises(EditError, match="drop most"):
        edit("README.md\n```\nOne line.\n```", {"README.md": "Many words here. " * 9})


def test_a_fix_to_an_import_or_a_decorator_is_applied():
    module = "from operator import sub as op\n\n\n@cache\ndef add(a, b):\n    return op(a, b)\n"
    for fixed in (module.replace("sub as", "add as"), module.replace("@cache\n", "")):
        assert edit(f"```python\n{fixed}```", {"calc.py": module})["calc.py"].decode().split() == fixed.split()


def test_new_files_come_whole_or_from_an_empty_search():
    reply = "docs/a.md\n````markdown\n```\nx\n```\n````\npkg/b.py\n<<<<<<< SEARCH\n=======\nB = 1\n>>>>>>> REPLACE"
    assert edit(reply) == {"docs/a.md": b"```\nx\n```\n", "pkg/b.py": b"B = 1\n"}


@pytest.mark.parametrize("search", ["Example\n=======\nOld.\n", "Old.\n"])
def test_an_underlined_heading_is_not_taken_for_the_divider(search):
    tree = Tree.open(archive({"a.rst": "Example\n=======\nOld.\n"}))
    reply = f"a.rst\n<<<<<<< SEARCH\n{search}=======\n{search}\nDetails\n=======\n>>>>>>> REPLACE"
    assert (
        Editor(tree, Guard(frozenset()), []).apply(reply).text("a.rst")
        == "Example\n=======\nOld.\n\nDetails\n=======\n"
    )
