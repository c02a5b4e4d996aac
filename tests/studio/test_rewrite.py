import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_ray.flowfile.document import parse_document
from nova_ray.flowfile.rewrite import rewritten

TRIAGE = (Path(__file__).parents[2] / "examples/workflows/triage.yaml").read_text()
ODD = """\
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
    b:
        <<: *a
    404: {type: gate}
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
    after = rewritten(before, document, is_json=False).decode(encoding).split(newline)
    assert after[0].split() == ["name:", "ode", "#", "why"] and after[1:] == ODD.split("\n")[1:]


def test_a_change_under_an_anchor_reaches_no_alias_and_comments_stay():
    (document := in_a_browser(ODD))["state"]["one"]["default"] = 2
    document["edges"].append({"from": "a", "to": "a"})
    after = rewritten(ODD.encode(), document, is_json=False).decode()
    assert in_a_browser(after) == document
    assert all(comment in after for comment in ("# why", "# the first", "# quoted", "# stays"))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=8) | st.sampled_from(["no", "1", "a\nb\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab: #", max_size=3), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=60)
@given(st.sampled_from([TRIAGE, ODD]), st.data())
def test_any_edit_reads_back_as_it_was_made(text, data):
    document = parse_document(text.encode(), is_json=False)
    part = document = json.loads(json.dumps(document))
    while True:
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        if not (isinstance(part[key], dict | list) and part[key] and data.draw(st.booleans())):
            break
        part = part[key]
    if data.draw(st.booleans()):
        part[key] = data.draw(VALUES)
    else:
        del part[key]
    after = parse_document(rewritten(text.encode(), document, is_json=False), is_json=False)
    assert json.dumps(json.loads(json.dumps(after)), sort_keys=True).replace("1.0", "1") == json.dumps(
        document, sort_keys=True
    ).replace("1.0", "1")
