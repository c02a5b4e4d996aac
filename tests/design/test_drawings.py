import json
import subprocess
import tempfile
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings

from nova_ray.design import tree
from nova_ray.design.formats import figma, scene, wireframes
from nova_ray.design.formats.scene.shapes import Font, Text
from nova_ray.design.tokens import tokens_of
from tests.designs import MARKUP, designs, items, page, sample

MODULES = Path(__file__).parent / "figma/node_modules"
SVG = "{http://www.w3.org/2000/svg}"
needs_types = pytest.mark.skipif(not MODULES.is_dir(), reason="`make test` installs them")


def validate_figma(text: str) -> None:
    """Against Figma's published types. As a literal, the file may have no unknown field either."""
    types = json.dumps(str(MODULES / "@figma/rest-api-spec/dist/api_types"))
    literal = json.dumps(json.loads(text), indent=0)
    with tempfile.TemporaryDirectory() as folder:
        source = f"import type {{ GetFileResponse }} from {types};\n({literal}) satisfies GetFileResponse;\n"
        Path(folder, "file.ts").write_text(source)
        command = ["node", MODULES / "typescript/bin/tsc", "--strict", "--noEmit", "--skipLibCheck", "--lib", "es5"]
        done = subprocess.run([*command, "file.ts"], cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]


def layers(node):
    yield node
    for child in node.get("children", []):
        yield from layers(child)


def assert_fits(node):
    assert node.width > 0 and node.height > 0, node
    if isinstance(node, Text):
        assert all(node.font.width(line) <= node.width for line in node.lines), node
        return
    for child in node.children:
        assert 0 <= child.x <= node.width - child.width and 0 <= child.y <= node.height - child.height, child
        assert_fits(child)
    for a, b in combinations([child for child in node.children if isinstance(child, Text) or child.children], 2):
        assert a.x + a.width <= b.x or a.y + a.height <= b.y, node.name


def assert_draws(design):
    tokens = tokens_of(design.look)
    assert_fits(scene.sitemap(design, tokens))
    for each in design.pages:
        for layout in each.variants:
            assert_fits(scene.screen(design, each, layout, tokens))
    drawn = wireframes.files(design)
    for text in drawn.values():
        assert {link.get("href") for link in ElementTree.fromstring(text).iter(f"{SVG}a")} <= drawn.keys()
    ids = [layer["id"] for layer in layers(json.loads(figma.files(design)["file.json"])["document"])]
    assert len(ids) == len(set(ids))


@settings(max_examples=10, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(designs())
def test_any_tree_is_drawn_with_everything_inside_its_box(design):
    assert_draws(design)


@pytest.mark.parametrize(("odd", "style"), [("W" * 200, "calm"), ("静かな毎日🏃" * 30, "playful"), ("i", "technical")])
def test_the_most_pages_and_items_fit_the_narrowest_slots(odd, style):
    design = sample(odd, style=style)
    for each in design.pages:
        each.variants = [tree.Layout(name="grid", slots=[tree.Slot(block=n, span=4, look="bold") for n in range(4)])]
        for block in each.blocks:
            if block.kind != "hero":
                block.items = (block.items * tree.MAX_ITEMS)[: tree.MAX_ITEMS]
    more = page("More", odd, items("list", odd))
    design.pages += [tree.Page(**more | {"id": f"p{n}", "title": odd}) for n in range(tree.MAX_PAGES - 3)]
    assert_draws(design)


def test_text_wraps_at_spaces_then_anywhere_and_ends_in_an_ellipsis():
    font = Font("Inter", 10, 400)
    assert font.wrap("one and one", 45, 3) == ("one and", "one")
    assert font.wrap("静" * 20, 45, 2) == ("静" * 4, "静" * 3 + "…")


def test_every_variant_has_a_grey_wireframe_that_links_to_the_picked_ones():
    design = sample(dark=True)
    design.pages[1].picked = 2
    drawn = wireframes.files(design)
    assert drawn.keys() == {"sitemap.svg", *(f"{each.id}-{n}.svg" for each in design.pages for n in (1, 2, 3))}
    assert len(set(drawn.values())) == len(drawn)
    for root in map(ElementTree.fromstring, drawn.values()):
        assert root.find(f"{SVG}title").text.startswith(design.name)
        assert [a.get("href") for a in root.iter(f"{SVG}a")][:3] == ["today-1.svg", "workouts-3.svg", "settings-1.svg"]
        paints = {node.get(name, "none") for node in root.iter() for name in ("fill", "stroke")} - {"none"}
        assert all(paint[1:3] == paint[3:5] == paint[5:] for paint in paints)
    words = {*ElementTree.fromstring(drawn["workouts-1.svg"]).itertext()}
    assert {"For you", "Morning run", "30 min", "Swim", "Nothing here yet"} <= words


def test_markup_stays_text():
    design = sample(MARKUP)
    for root in map(ElementTree.fromstring, wireframes.files(design).values()):
        tags = {node.tag.removeprefix(SVG) for node in root.iter()}
        assert tags <= {"svg", "title", "g", "a", "rect", "ellipse", "text", "tspan"}
        assert design.name in root.find(f"{SVG}title").text
    document = json.loads(figma.files(design)["file.json"])["document"]
    assert design.tagline in {layer.get("characters") for layer in layers(document)}


def test_figma_has_the_picked_variants_in_the_designs_look_with_links_between_them():
    design = sample(style="editorial")
    text, tokens = figma.files(design)["file.json"], tokens_of(design.look)
    [canvas] = json.loads(text)["document"]["children"]
    frames = {frame["id"]: frame for frame in canvas["children"]}
    assert [frame["name"] for frame in frames.values()] == ["Today", "Workouts", "Settings"]
    for key, frame in frames.items():
        assert "#" + bytes(round(frame["fills"][0]["color"][c] * 255) for c in "rgb").hex() == tokens.colours["page"]
        assert {layer["style"]["fontFamily"] for layer in layers(frame) if "style" in layer} == {"Fraunces", "Inter"}
        clicks = [click for layer in layers(frame) for click in layer.get("interactions", [])]
        assert {click["actions"][0]["destinationId"] for click in clicks} == frames.keys() - {key}
    assert figma.files(design)["file.json"] == text
    design.pages[0].picked = 1
    assert figma.files(design)["file.json"] != text


@needs_types
def test_figma_satisfies_the_published_types():
    validate_figma(figma.files(sample(MARKUP))["file.json"])


@needs_types
def test_the_published_types_refuse_a_misspelt_field_deep_in_the_file():
    design = sample()
    del design.pages[1:]
    with pytest.raises(AssertionError, match="maxLine"):
        validate_figma(figma.files(design)["file.json"].replace('"maxLines"', '"maxLine"', 1))
