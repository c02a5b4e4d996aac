from tests.devices import Machine
from tests.projects import wait_until
from tests.receiver import Receiver
from tests.serving import Served


def test_a_running_server_pairs_syncs_reports_and_sends_spans(tmp_path):
    desk, laptop, receiver = Machine(tmp_path / "desk"), Machine(tmp_path / "laptop"), Receiver()
    for machine in (desk, laptop):
        machine.nova.home.mkdir(parents=True)
        with machine.memory() as memory:
            memory.add(f"The canary of the {machine.nova.home.parent.name}")
    desk.nova.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver.url

    def texts(machine):
        with machine.memory() as memory:
            return sorted(entry.text for entry in memory.timeline())

    with Served(desk.nova, tmp_path / "desk") as served:
        assert not served("GET", "/api/sync")["peers"]
        code = desk("sync", "invite", "--host", "127.0.0.1")["code"]
        assert laptop("sync", "join", code)["problems"] == {}
        wait_until(lambda: texts(desk) == texts(laptop) == ["The canary of the desk", "The canary of the laptop"])
        [peer] = served("GET", "/api/sync")["peers"]
        assert peer["id"][:8] in laptop("sync", "status")["device"]
        wait_until(lambda: any(span.name.startswith("sync") for span in receiver.spans()))
    assert b"canary" not in b"".join(receiver.bodies["/v1/traces"]) and desk.nova.processes() == []
    assert (served.process.returncode, "SIGTERM" in served.complaints) == (0, False)
