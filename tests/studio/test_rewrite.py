import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_actors.errors import UsageError
from nova_ray.flowfile.document import parse_document
from nova_ray.flowfile.rewrite import rewritten
from nova_ray.flowfile.splice import is_same

TRIAGE = (Path(__file__).parents[2] / "examples/workflows/triage.yaml").read_text()
ODD = """\
# licence
---
name:    odd   # why
state:
    big: { default: 12345678901234567890 }
    one: &one {default: 1.0}
    two: *one
nodes:
    # the first
    a: &a
        type: 'model'   # quoted
        prompt: >
            folded
            text
    # the second
    b:
        <<: *a
    404: {type: gate}
# the edges
edges:
-   {from: a, to: b}   # stays
-   {from: b, to: 404}
"""


def in_a_browser(text):
    return json.loads(json.dumps(parse_document(text.encode(), is_json=False)), parse_int=lambda n: int(float(n)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_one_change_changes_one_line(encoding, newline):
    (document := in_a_browser(ODD))["name"] = "ode"
    before = ODD.replace("\n", newline).encode(encoding)
    assert rewritten(before, in_a_browser(ODD), is_json=False) == before
    after = rewritten(before, document, is_json=False).decode(encoding)
    assert after == ODD.replace("   odd", "ode").replace("\n", newline)


def test_a_change_under_an_anchor_reaches_no_alias_and_comments_stay():
    (document := in_a_browser(ODD))["state"]["one"]["default"] = 2
    document["edges"].append({"from": "a", "to": "a"})
    del document["nodes"]["b"]["prompt"], document["nodes"]["404"]
    document["nodes"]["a"]["position"] = [1, 2]
    after = rewritten(ODD.encode(), document, is_json=False).decode()
    assert in_a_browser(after) == document
    assert all(comment in after for comment in re.findall("#.*", ODD))
    assert "position: [1, 2]\n    # the second" in after and "12345678901234567890" in after


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=8) | st.sampled_from(["no", "1", "a\nb\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab: #", max_size=3), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)))
@given(st.sampled_from([TRIAGE, ODD]), st.data())
def test_any_edit_reads_back_as_it_was_made(text, data):
    document = parse_document(text.encode(), is_json=False)
    part = document = json.loads(json.dumps(document))
    path = []
    while True:
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        path.append(key)
        if not (isinstance(part[key], dict | list) and part[key] and data.draw(st.booleans())):
            break
        part = part[key]
    match data.draw(st.sampled_from(["set", "remove", "add"])):
        case "set":
            part[key] = data.draw(VALUES)
        case "remove":
            del part[key]
        case "add" if isinstance(part, list):
            part.insert(key, data.draw(VALUES))
        case "add":
            part["new"] = data.draw(VALUES)
    try:
        after = rewritten(text.encode(), document, is_json=False)
    except UsageError:
        assert text is ODD and {"one", "a"} & {*path[:2]}  # the anchors
    else:
        assert is_same(parse_document(after, is_json=False), document) and after.startswith(text[:9].encode())
