"""The parts of the vm tier that need no QEMU: hac.toml, manifests, frames and the lifecycle."""

import json
import os
import re
import shutil
import subprocess
import threading
from concurrent.futures import CancelledError

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nova_sandbox.jobs import Job, SandboxError
from nova_sandbox.machine import Boot, Config, Drive, Identity, Machine, Network, Resources
from nova_sandbox.policy import BUILT_IN, FOR_MACHINES, Policy, describe
from nova_sandbox.vm import lifecycle, manifest
from nova_sandbox.vm.config import HOST_NAME, check_capacity, load_machine, parse_config, print_config
from nova_sandbox.vm.guest import frames

PATHS = st.text(min_size=1)
CONFIGS = st.builds(
    Config,
    st.builds(Identity, st.from_regex(HOST_NAME, fullmatch=True), st.sampled_from(["qemu", "qemu-kvm", "qemu-tcg"])),
    st.builds(Resources, st.integers(1, 255), st.integers(256, 2**40), st.integers(1, 2**40)),
    st.builds(Boot, st.none() | PATHS, st.none() | PATHS),
    st.builds(Network, st.booleans()),
    st.lists(st.builds(Drive, PATHS, st.booleans())).map(tuple),
    st.dictionaries(st.text(), st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1)),
)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("NOVA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(manifest, "key_path", lambda: tmp_path / "keys" / "key")


@given(CONFIGS)
def test_a_printed_configuration_parses_to_the_same(config):
    assert parse_config(print_config(config)) == config


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ('[resources]\nvcpus = 0\nmemory_mb = "512"', ["resources.vcpus", "resources.memory_mb"]),
        ("[resources]\ncpus = 2\ndisk_mb = true", ["resources.cpus", "resources.disk_mb"]),
        ('[vm]\nprovider = "firecracker"', ["vm.provider"]),
        ('[vm]\nname = "two words"', ["vm.name"]),
        ('[network]\nenabled = "no"', ["network.enabled"]),
        ("[[drives]]\nread_only = true", ["drives.0.path"]),
        ('[[drives]]\npath = "missing"', ["drives.0.path"]),
        ('[[drives]]\npath = "."\n[[drives]]\npath = "./"', ["drives"]),
        ('[boot]\nkernel_path = "missing"', ["boot.kernel_path"]),
        ("boot = 1\n[metadata]\na = [1]", ["boot", "metadata.a"]),
    ],
)
def test_each_wrong_field_is_named(tmp_path, text, fields):
    (tmp_path / "hac.toml").write_text(text)
    with pytest.raises(SandboxError) as refusal:
        load_machine("hac.toml", tmp_path)
    assert sorted(re.findall(r"\n  (\S+):", str(refusal.value))) == sorted(fields)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = '[vm]\nname = "a"\n[metadata]\nnote = """é\nb"""\n'
    (tmp_path / "hac.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_machine(tmp_path / "hac.toml").config == parse_config(text)


@pytest.mark.parametrize(("content", "message"), [(b"[vm", "not valid TOML"), (b"\xff\xfe[", "UTF-8")])
def test_a_file_that_is_not_toml_is_refused(tmp_path, content, message):
    (tmp_path / "hac.toml").write_bytes(content)
    with pytest.raises(SandboxError, match=message):
        load_machine(tmp_path / "hac.toml")


@pytest.mark.parametrize(
    ("project", "drive", "count"),
    [
        ("/code/a", Drive("/code/a/data"), 0),
        ("/code/a", Drive("/code/a-secret"), 1),
        ("/code/a", Drive("/code/a/data", read_only=False), 1),
        ("/code/a", Drive("/code/a/.ssh"), 1),
        (os.path.expanduser("~"), Drive(os.path.expanduser("~/Documents")), 1),
    ],
)
def test_which_drives_need_no_grant(tmp_path, monkeypatch, project, drive, count):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    facts = describe(Job("python", machine=Machine(Config(drives=(drive,)), project)), "vm", [], "")
    assert len(denials := Policy().denials(facts)) == count
    assert "has an error" not in str(denials)
    if shutil.which("opa"):
        command = ["opa", "eval", "-f", "raw", "-I", "-d", BUILT_IN, "-d", FOR_MACHINES, "data.nova.sandbox.deny"]
        assert sorted(json.loads(subprocess.check_output(command, input=json.dumps(facts), text=True))) == denials


def test_a_machine_larger_than_the_host_is_refused():
    with pytest.raises(SandboxError, match=r"(?s)resources.vcpus.*resources.memory_mb.*resources.disk_mb"):
        check_capacity(Config(resources=Resources(os.cpu_count() + 1, 2**40, 2**40)))


@pytest.mark.parametrize("damage", ["file", "hole", "manifest", "key", "unlisted"])
def test_only_what_the_users_key_signed_is_accepted(tmp_path, damage):
    (kernel := tmp_path / "kernel").write_bytes(b"linux")
    os.truncate(kernel, 2**22)
    manifest.sign([kernel])
    digest, listing = manifest.verify(kernel), tmp_path / manifest.NAME
    assert manifest.key_path().stat().st_mode & 0o077 == 0
    (other := tmp_path / "other").write_bytes(kernel.read_bytes())
    if damage in ("file", "hole"):
        with other.open("r+b") as file:
            file.seek(0 if damage == "file" else 2**21)
            file.write(b"!")
        other = other.replace(kernel)
    elif damage == "manifest":
        listing.write_text(json.dumps(json.loads(listing.read_text()) | {"files": {"other": digest}}))
    elif damage == "key":
        manifest.sign([other])
        manifest.key_path().write_bytes(bytes(32))
    with pytest.raises(manifest.Unsigned):
        manifest.verify(other)


@pytest.fixture
def pipe():
    reader, writer = os.pipe()
    yield frames.Channel(reader, 100), writer
    os.close(reader)
    os.close(writer)


def test_frames_arrive_whole_however_they_are_cut(pipe):
    channel, writer = pipe
    received = []
    for byte in frames.HEADER.pack(frames.STDOUT, 2) + b"hi" + frames.HEADER.pack(frames.HEARTBEAT, 0):
        os.write(writer, bytes([byte]))
        received += channel.receive()
    assert received == [(frames.STDOUT, b"hi"), (frames.HEARTBEAT, b"")]


@pytest.mark.parametrize("header", [(frames.STDOUT, 101), (99, 0)])
def test_a_frame_that_is_too_long_or_unknown_is_refused_by_its_header(pipe, header):
    channel, writer = pipe
    os.write(writer, frames.HEADER.pack(*header))
    with pytest.raises(ValueError, match="a frame of kind"):
        channel.receive()


def test_a_vm_waits_while_the_cap_is_reached(monkeypatch):
    monkeypatch.setenv("NOVA_MAX_VMS", "2")
    (gave_up := threading.Event()).set()
    with lifecycle.slot(gave_up):
        with lifecycle.slot(gave_up) as second, pytest.raises(CancelledError), lifecycle.slot(gave_up):
            pass
        with lifecycle.slot(gave_up) as third:
            assert third == second


def test_a_vm_is_listed_only_while_its_host_holds_the_slot():
    with lifecycle.slot(threading.Event()) as path:
        (record := lifecycle.Record(path, "a")).enter("running")
        assert lifecycle.live_vms() == [record]
        with pytest.raises(ValueError, match="from running to provisioning"):
            record.enter("provisioning")
    assert lifecycle.live_vms() == []
