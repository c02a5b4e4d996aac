"""Commands that keep a Ray up, make a cluster, and send work to one."""

import contextlib
import enum
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nova_actors.errors import UsageError
from nova_actors.journal.home import home_folder
from nova_ray.cli import build, flows, submitted
from nova_ray.cli.output import AsJson, Budget, MaxCost, Model, Tier, clear_errors, print_json, say, stop_on_signals
from nova_ray.service import door

if TYPE_CHECKING:
    import psutil

STOP_SECONDS = 30


class Role(enum.StrEnum):
    head = enum.auto()
    worker = enum.auto()
    sandbox = enum.auto()


def up(model: Model = None, as_json: AsJson = False) -> None:
    """Keep Ray, the model and the sandbox warm in the background, for other commands to use."""
    with clear_errors(as_json):
        facts = json.loads(door.sign().read_bytes()) if _running() else _start(model)
        text = f"Up, as process {facts['pid']}. Ray's dashboard: {facts['dashboard']}"
        text += f" (its token is in {home_folder() / 'ray-token'})"
        print_json({"status": "up", "pid": facts["pid"], "dashboard": facts["dashboard"]}) if as_json else say(text)


def _start(model: str | None) -> dict[str, Any]:
    from nova_actors.journal.store import Store
    from nova_actors.models.spec import ModelSpec
    from nova_ray.service.driver import prepare_sandbox
    from nova_ray.settings import find_project, load_settings

    spec = ModelSpec.parse((settings := load_settings(find_project(), model=model)).default_model)
    settings.check_allowed(spec)
    spec.prepare(os.environ)
    prepare_sandbox(lambda message: say(message, err=True))
    Store().create()
    with (log := home_folder() / "up.log").open("w") as errors:
        command = [sys.executable, "-P", "-m", "nova_ray.service.up", str(spec)]
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
        process = subprocess.Popen(command, start_new_session=True, **pipes)
    assert process.stdout
    try:
        facts: dict[str, Any] = json.loads(
            process.stdout.read() or json.dumps({"error": f"It did not start. See {log}."})
        )
    except KeyboardInterrupt:
        process.kill()
        raise
    if "error" in facts:
        raise UsageError(facts["error"])
    return facts


def down(as_json: AsJson = False) -> None:
    """Stop what `nova up` started, and nothing else. Its runs can be resumed."""
    with clear_errors(as_json):
        if process := _running():
            family = [process, *process.children(recursive=True)]
            process.terminate()
            if not _have_ended(family):
                process.kill()  # its Ray then ends by itself
                _have_ended(family)
        door.sign().unlink(missing_ok=True)
        print_json({"status": "down", "stopped": bool(process)}) if as_json else say(
            "Stopped." if process else "Nothing was up."
        )


def _running() -> "psutil.Process | None":
    """By its id and the time that it started, since another process may have that id by now."""
    import psutil

    try:
        process = psutil.Process((facts := json.loads(door.sign().read_bytes()))["pid"])
        is_it = abs(process.create_time() - facts["started"]) < 5 and "nova_ray.service.up" in process.cmdline()
    except (OSError, ValueError, psutil.Error):
        return None
    return process if is_it else None


def _have_ended(processes: "list[psutil.Process]") -> bool:
    import psutil

    def is_alive(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + STOP_SECONDS
    while (alive := any(map(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not alive


def node(
    role: Annotated[Role, typer.Argument(metavar="head|worker|sandbox")],
    address: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The head to join.")] = None,
    ip: Annotated[
        str | None, typer.Option("--ip", metavar="IP", help="This machine's address. A head needs it.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65_535, help="Where nodes join a head.")] = 6379,
    dashboard_port: Annotated[int, typer.Option(min=1, max=65_535, help="Where a head takes jobs.")] = 8265,
    tier: Annotated[
        list[str] | None, typer.Option("--tier", help="For a sandbox node. Default: all that work.")
    ] = None,
) -> None:
    """Run this machine as a node of a cluster, until it is interrupted."""
    with clear_errors(False):
        from nova_actors.models.spec import KEY_VARIABLES
        from nova_cluster import member, tags
        from nova_cluster.local import ClusterError, token_in

        if role is not Role.head and os.environ.keys() & KEY_VARIABLES:  # only a new process image forgets them
            os.execve(sys.executable, sys.orig_argv, {k: v for k, v in os.environ.items() if k not in KEY_VARIABLES})
        stop_on_signals()
        options: dict[str, Any] = {"node_ip_address": ip} if ip else {}
        token = os.environ.get("RAY_AUTH_TOKEN")
        if role is Role.head:
            if not ip:
                raise UsageError("Give --ip: the address at which the other nodes reach this machine.")
            options |= {"gcs_server_port": port, "dashboard_port": dashboard_port}
            if not token:
                home_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                token = token_in(path := home_folder() / "cluster-token")
                say(f"Other nodes, and `nova submit`, need RAY_AUTH_TOKEN set to what is in {path}.")
        elif not (address and token):
            raise UsageError("Give --address HOST:6379, and set RAY_AUTH_TOKEN to the head's token.")
        else:
            options["gcs_address"] = address
        if role is Role.sandbox:
            say(f"Sandbox tiers: {', '.join(tiers := _working(tier))}")
            options |= {"resources": tags.sandbox_resources(tiers), "labels": {tags.ROLE: tags.SANDBOX}, "num_cpus": 0}
        try:
            member.serve(options, token, say)
        except ClusterError as error:
            raise UsageError(str(error)) from None


def _working(wanted: list[str] | None) -> list[str]:
    from nova_sandbox.jobs import TIERS
    from nova_sandbox.sandbox import Sandbox

    with Sandbox() as sandbox:
        problems = {t: sandbox.problem_with(t) if t in TIERS else "There is no such tier." for t in wanted or TIERS}
    if (wanted and any(problems.values())) or all(problems.values()):
        raise UsageError(" ".join(f"{tier}: {problem}" for tier, problem in problems.items() if problem))
    return [tier for tier, problem in problems.items() if not problem]


def submit(
    request: Annotated[str | None, typer.Argument(metavar="REQUEST", help="What a build should change.")] = None,
    address: Annotated[
        str, typer.Option(metavar="URL", envvar="NOVA_CLUSTER", help="The head's dashboard, as in http://HOST:8265.")
    ] = "",
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="A workflow to run instead.")] = None,
    edits: flows.Edits = None,
    given: flows.Given = None,
    which: flows.Which = None,
    repo: build.Repo = None,
    test: build.Test = None,
    setup: build.Setup = None,
    model: Model = None,
    attempts: build.Attempts = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    target: build.Target = None,
    timeout: build.Timeout = None,
    tier: Tier = None,
    evidence: build.Evidence = None,
    no_plan: build.NoPlan = False,
    yes: build.Yes = False,
    detach: Annotated[bool, typer.Option("--detach", help="Return at once. `nova watch` follows it later.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a build or a workflow on a cluster, as a Ray job. A verified change comes back as a branch."""
    with clear_errors(as_json):
        if not address or (request is None) == (file is None):
            raise UsageError("Give --address http://HOST:8265, and either a request or --file WORKFLOW.")
        order = build.build_order(locals())
        from nova_ray.service.orders import BuildOrder, Errand, WorkflowOrder
        from nova_ray.service.submission import Submission

        if file:
            inside = Path(os.path.relpath(file.expanduser().resolve(), order["project"]))
            spending = {name: order[name] for name in ("model", "budget", "max_cost")}
            order = flows.workflow_order(Path(order["project"]), inside, which, given, edits) | spending
        checked = Errand.read({"run_id": "", "order": order}).order
        assert isinstance(checked, BuildOrder | WorkflowOrder)
        with contextlib.redirect_stdout(sys.stderr):
            (submission := Submission.create(checked, address)).send()
        if detach:
            submitted.detach(submission, as_json, 0)
        submitted.attend(submission, as_json)
