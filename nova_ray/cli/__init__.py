"""The `nova` command. Each command imports what it needs, so that the quick ones stay quick."""

import signal
import sys

import typer

from nova_ray.cli import (
    build,
    cluster,
    design,
    desktop,
    evals,
    flows,
    memory,
    oversight,
    project,
    runs,
    sandbox,
    servers,
    sync,
    taste,
    team,
    vm,
)

app = typer.Typer(
    help="Teams of LLM agents on Ray: verified code changes under a hard budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = (
    *(build.build, build.revise, build.demo, build.apply, design.design, team.agents, team.debate),
    *(flows.run, flows.graph, flows.schema),
    *(runs.runs, runs.show, flows.resume, flows.approve, flows.reject, flows.cancel),
    *(flows.replay, flows.rewind, flows.fork, runs.compare, runs.export, runs.prune, runs.archive, runs.restore),
    *(cluster.up, cluster.down, cluster.node, cluster.submit, servers.watch),
    *(servers.serve, servers.studio, desktop.desktop, servers.mcp, servers.acp),
    *(project.cost, project.init, project.doctor, oversight.trace, oversight.status, oversight.halt),
)
for command in COMMANDS:
    app.command()(command)
app.command("exec")(sandbox.execute)
app.command("eval")(evals.evaluate)
app.add_typer(oversight.audit, name="audit")
app.add_typer(memory.app, name="memory")
app.add_typer(taste.app, name="taste")
app.add_typer(sync.app, name="sync")
app.add_typer(vm.app, name="vm")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    app(prog_name="nova")
