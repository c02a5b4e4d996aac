"""Our parsers read what they are given or refuse it by name. Edits and journals are fuzzed in their own tests."""

import contextlib
import json
import os
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from nova_actors.errors import UsageError
from nova_ray import load_workflow
from nova_ray.flowfile.document import parse_document
from nova_ray.sync.link import Message
from nova_sandbox.vm.guest import frames
from tests.devices import Device, Wire, converge, pair

TRIAGE = (Path(__file__).parents[1] / "examples/workflows/triage.yaml").read_bytes()
fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 40)))
SCRAPS = st.sampled_from(
    [b"&a ", b"*a", b"!!set ", b"!!int ", b"? ", b"{{", b"}}", b"[", b"\n", b"\0", b"\xff", b"<<: ", b".inf"]
)
ODD = st.sampled_from(
    [None, True, -1, 10**30, 1.5, "", "\0", "a.b", "{{", "x" * 300, "../..", "1/0", [], [[]], {}, {"": 1}]
)


def mangled(data, value):
    """With one part, anywhere in it, replaced."""
    if not (isinstance(value, dict | list) and value and data.draw(st.integers(0, 6))):
        return data.draw(ODD)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    (value := value.copy())[key] = mangled(data, value[key])
    return value


@fuzz
@given(st.data())
def test_a_workflow_file(tmp_path, data):
    at = data.draw(st.integers(0, len(TRIAGE)))
    (tmp_path / "a.yaml").write_bytes(TRIAGE[:at] + data.draw(SCRAPS) + TRIAGE[at + data.draw(st.integers(0, 9)) :])
    (tmp_path / "a.json").write_text(json.dumps(mangled(data, parse_document(TRIAGE, is_json=False))))
    for path in (tmp_path / "a.yaml", tmp_path / "a.json"):
        try:
            assert load_workflow(path).mermaid().startswith("flowchart")
        except UsageError as error:
            assert path.name in str(error)


@fuzz
@given(
    st.lists(st.binary(min_size=1, max_size=9) | st.builds(frames.HEADER.pack, st.integers(0, 8), st.integers(0, 12)))
)
def test_the_channel_from_a_vm(chunks):
    reader, writer = os.pipe()
    channel, received = frames.Channel(reader, 10), []
    with contextlib.suppress(ValueError):
        for chunk in chunks:
            os.write(writer, chunk)
            received += channel.receive()
    os.close(reader), os.close(writer)
    assert b"".join(chunks).startswith(b"".join(frames.HEADER.pack(kind, len(body)) + body for kind, body in received))


def test_the_messages_of_sync(tmp_path, monkeypatch):
    monkeypatch.setattr("nova_ray.sync.logbook.keys_folder", lambda: tmp_path)
    with Device(tmp_path / "a") as a, Device(tmp_path / "b") as b:
        pair(a, b)

        @fuzz
        @given(st.data())
        def exchange(data):
            a.memory.add(f"Note {len(a.texts())}")
            a.settle()
            wire = Wire(a, b)
            while any(wire.inboxes):
                inbox = wire.inboxes[side := bool(wire.inboxes[1])]
                with contextlib.suppress(ValidationError):
                    if data.draw(st.booleans()):
                        sent = inbox[0].model_dump(mode="json", exclude_none=True)
                        inbox[0] = Message.model_validate_json(json.dumps(mangled(data, sent)))
                wire.deliver(side)
            b.settle()
            assert set(b.texts()) <= set(a.texts())

        exchange()
        converge((a, b))
        assert a.contents() == b.contents()
