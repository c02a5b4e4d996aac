from nova_ray.codemap import syntax
from nova_ray.codemap.map import CodeMap
from nova_ray.codemap.tree import Tree
from tests.projects import archive

FILES = {
    "src/pkg/__init__.py": "from .core import (\n    Box,\n)\n",
    "src/pkg/core.py": "\ufeffLIMIT = 1\r\n@dataclass\r\nclass Box:\r\n    def open(self):\r\n"
    "        inner = 'Box'  # Box\r\n",
    "tests/test_box.py": "import os\nfrom pkg import Box\nimport sys\nBoxes = Box()\n",
    "web/util.ts": "export interface Shape { area(): number }\n"
    "export const parse = (s: string) => s;\ntype Id = string;\n",
    "web/app.tsx": "import { parse } from './util.js';\nexport default function App() { return <p>{parse('')}</p>; }\n",
    "web/old.js": "const { parse } = require('./util');\nexports.run = function () {};\nclass A { go() {} }\n",
}


def test_outlines_references_and_what_a_change_affects():
    codemap = CodeMap(Tree.open(archive(FILES)))
    assert codemap.outline("src/pkg/core.py") == "1: LIMIT = 1\n3: class Box:\n4:     def open(self):"
    defined = [[symbol.name for symbol in codemap.symbols(f"web/{name}")] for name in ("util.ts", "app.tsx", "old.js")]
    assert defined == [["Shape", "area", "parse", "Id"], ["App"], ["run", "A", "go"]]
    uses = [("src/pkg/__init__.py", 2), ("src/pkg/core.py", 3), ("tests/test_box.py", 2), ("tests/test_box.py", 4)]
    assert list(codemap.references("Box")) == uses
    assert codemap.affected(["src/pkg/core.py"]) == ["src/pkg/__init__.py", "tests/test_box.py"]
    assert codemap.affected(["web/util.ts"]) == ["web/app.tsx", "web/old.js"]


def test_only_what_has_changed_is_parsed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("NOVA_CACHE", str(tmp_path))
    files, parsed, names = {f"m{n}.py": f"def f{n}(): pass\n" * 200 for n in range(50)}, [], syntax.names
    assert CodeMap(Tree.open(archive(files))).homes(["f1", "g"]) == {"f1": ["m1.py"]}
    monkeypatch.setattr(syntax, "names", lambda path, content: parsed.append(path) or names(path, content))
    tree = Tree.open(archive(files | {"m1.py": "def g(): pass\n"})).with_content("m2.py", None)
    assert CodeMap(tree).homes(["f1", "f2", "f3", "g"]) == {"g": ["m1.py"], "f3": ["m3.py"]}
    assert sorted(parsed) == ["m1.py", "m2.py"]
