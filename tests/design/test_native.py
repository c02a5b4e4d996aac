import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings

from nova_ray.design.formats.native import KIT, files
from tests.designs import MARKUP, designs, sample

MODULES = KIT / "node_modules"
needs_modules = pytest.mark.skipif(not MODULES.exists(), reason=f"needs `npm install` in {KIT}")


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def validate_native(folder: Path) -> None:
    """Type-checks a copy of the folder, and runs its own tests."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "app"), ignore=shutil.ignore_patterns("node_modules"))
        (copy / "node_modules").symlink_to(MODULES)
        for tool, *options in (["tsc"], ["jest", "--runInBand", "--no-watchman", f"--cacheDirectory={scratch}/cache"]):
            done = subprocess.run([MODULES / ".bin" / tool, *options], cwd=copy, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr


@needs_modules
def test_the_app_type_checks_and_each_screen_renders_and_works(tmp_path):
    validate_native(write(tmp_path, files(sample(MARKUP))))


def test_a_screen_follows_the_picked_layout():
    design = sample()
    design.pages[0].picked = 2
    screen = files(design)["src/screens/TodayPage.tsx"]
    rows = [re.findall(r'span=\{(\d+)\}>\s+<(\w+) \S+ look="(\w+)"', row) for row in screen.split("<Row>")[1:]]
    assert rows == [
        [("6", "Hero", "boxed"), ("6", "Chart", "bold")],
        [("12", "Goals", "open")],
        [("12", "Stats", "boxed")],
    ]


def test_text_is_in_the_content_file_alone():
    plain, odd = files(sample()), files(sample(MARKUP))
    assert [name for name in odd if odd[name] != plain[name]] == ["src/content.ts"]
    assert not any("node_modules" in name or "lock" in name for name in odd)


@settings(max_examples=15)
@given(designs())
def test_any_design_keeps_its_content_as_json(design):
    made = files(design)
    pages = re.findall(r"^export const \w+: Page<.*?> = (\{\n.*?\n\});$", made["src/content.ts"], re.M | re.S)
    assert [json.loads(page)["blocks"] for page in pages] == [
        [block.model_dump(exclude={"kind"}) for block in page.blocks] for page in design.pages
    ]
    assert len({name.lower() for name in made}) == len(made)
