import asyncio
import itertools
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import tree_sitter
import tree_sitter_typescript
from coloraide import Color
from hypothesis import given, settings

from nova_memory.entries import Entry
from nova_ray.design import delivery, taste
from nova_ray.design.changes import change_in, picks_in
from nova_ray.design.check import find_browser
from nova_ray.design.tokens import tokens_of
from nova_ray.design.tree import Design
from tests.designs import LOOKS, MARKUP, answer, designs, sample
from tests.projects import write

needs_node = pytest.mark.skipif(not (shutil.which("npm") and find_browser()), reason="it needs npm and a browser")


@given(LOOKS)
def test_text_has_enough_contrast_whatever_the_colour(look):
    colours = {name: Color(code) for name, code in tokens_of(look).colours.items()}
    pairs = [*itertools.product(["ink", "muted", "accent", "danger"], ["page", "surface", "soft"])]
    assert all(
        colours[a].contrast(colours[b]) >= 4.5 for a, b in [*pairs, ("on_accent", "accent"), ("on_accent", "deep")]
    )
    assert colours["edge"].contrast(colours["surface"]) >= 3


@settings(max_examples=20)
@given(designs())
def test_any_valid_tree_renders_in_every_format(design):
    files, parser = (
        delivery.files(design),
        tree_sitter.Parser(tree_sitter.Language(tree_sitter_typescript.language_tsx())),
    )
    assert Design.model_validate_json(files[delivery.TREE]) == design
    assert len({path.casefold() for path in files}) == len(files)
    for path, text in files.items():
        if path.endswith(".json"):
            json.loads(text)
        elif path.endswith(".svg"):
            ElementTree.fromstring(text)
        elif re.search(r"(Page\.tsx|/(site|content|App)\.tsx?)$", path):
            assert not parser.parse(text.encode()).root_node.has_error, path
        elif path.endswith(".html"):
            assert "<b a=" not in text


@pytest.mark.parametrize(
    ("said", "wanted", "unwanted"),
    [
        ("Dark, with serif headings", {"dark": True, "face": "serif"}, []),
        ("teal instead of purple", {"colour": "teal"}, [("colour", "purple")]),
        ("It's too dark, and use #FF8800", {"colour": "#ff8800"}, [("dark", True)]),
        ("sans-serif, less spacing", {"face": "sans", "density": "compact"}, []),
    ],
)
def test_wishes_are_read_from_words(said, wanted, unwanted):
    assert taste.wishes_in(said) == taste.Wishes(wanted=wanted, unwanted=unwanted)


def test_the_prompt_overrides_a_preference_and_nothing_overrides_a_rule():
    rules = [
        ("Green accents in dark mode", "prefer"),
        ("Serif fonts", "forbid"),
        ("Keep the tests red first", "require"),
    ]
    vault = taste.taste_of([Entry(text=text, rule={"strength": strength}) for text, strength in rules])
    look = vault.around(taste.Wishes(), taste.wishes_in("an editorial site in #112233")).look()
    assert (look.style, look.colour, look.dark, look.face) == ("editorial", "#112233", True, "sans")


@pytest.mark.parametrize(
    ("said", "picks", "change"),
    [
        ("Yes, looks good!", {}, None),
        ("yes, today=2 and Settings = split", {"today": 1, "settings": 2}, None),
        ("today=2, and make it dark", {"today": 1}, ("restyle", [], None)),
        ("Add a page for old workouts and call it Archive", {}, ("add", [], None)),
        ("Add a chart to the Today page", {}, ("rewrite", ["today"], None)),
        ("Call it Dr. Today, and make it dark", {}, ("rename", [], "Dr. Today")),
        ("Rename the Workouts page to Training.", {}, ("rename", ["workouts"], "Training")),
        ("Remove the Workouts and Settings pages", {}, ("remove", ["workouts", "settings"], None)),
        ("Remove the table from Workouts", {}, ("rewrite", ["workouts"], None)),
    ],
)
def test_what_is_said_at_the_gate(said, picks, change):
    found, rest = picks_in(said, design := sample())
    meant = rest and asyncio.run(change_in(rest, design, None))
    assert (found, (meant.action, meant.pages, meant.name) if meant else None) == (picks, change)


def test_bad_input_overwrites_nothing(nova, tmp_path):
    write(tmp_path / "full", {"mine.txt": "mine"})
    for prompt, out, cause in [
        (" ", "new", "empty"),
        ("a" * 4001, "new", "at most"),
        ("A shop", "full", "not an empty"),
    ]:
        assert cause in nova.json("design", prompt, "--out", tmp_path / out, code=2)["reason"]
    assert [path.name for path in tmp_path.rglob("*") if "home" not in path.parts] == ["full", "mine.txt"]
    assert "npm install" in nova("design", "check", tmp_path / "full").stderr


@needs_node
def test_one_sentence_becomes_a_checked_app_on_which_a_build_can_go_on(nova, server, tmp_path):
    out, model = tmp_path / "app", server.model(answer)
    done = nova.json("design", "calm fitness dashboard", "--out", out, "--yes", "--model", model.spec, cwd=tmp_path)
    assert (done["status"], len(done["check"]["pages"]), done["check"]["problems"]) == ("done", 4, [])
    design = Design.model_validate_json((out / delivery.TREE).read_text())
    assert design.name == MARKUP.replace("\u2028", "")
    assert all(len({repr(variant.slots) for variant in page.variants}) == 3 for page in design.pages)
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=out)

    shell = out / "src/components/Section.tsx"
    shell.write_text(shell.read_text().replace("<h2>{title}</h2>", "<h2>Untitled</h2>"))
    fix = "src/components/Section.tsx\n<<<<<<< SEARCH\n        <h2>Untitled</h2>\n"
    fix += "=======\n        <h2>{title}</h2>\n>>>>>>> REPLACE"
    built = nova.json(
        "build", "Show the titles", "--repo", out, "--no-plan", "--attempts", 1, "--model", server.model(fix).spec
    )
    assert built["status"] == "verified"
