"""Puts the app on Ray Serve, and keeps it there."""

import contextlib
import datetime
import ipaddress
import logging
import os
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.store import Store
from nova_cluster.local import token_in
from nova_ray.library import connect
from nova_ray.serve.guard import LOOPBACK
from nova_ray.serve.links import Sign
from nova_ray.service.view import View

if TYPE_CHECKING:
    from nova_actors.workflow.runtime import Runtime

NAME = "nova"
MAX_CONNECTIONS = 4000
LEAST_TOKEN_CHARS = 16
LOOK_SECONDS = 5


@dataclass(frozen=True)
class Site:
    folders: list[Path]
    port: int
    address: str | None
    host: str = LOOPBACK[0]
    certificate: Path | None = None
    key: Path | None = None
    hosts: Sequence[str] = ()
    """More names that clients may call it by."""

    def checked(self) -> tuple[str, list[str]]:
        """The token, and all the names. Whatever can fail does so here, before Ray is started."""
        (store := Store()).create()
        token, names = (
            os.environ.get("NOVA_TOKEN", "").strip() or token_in(store.home / "token"),
            [self.host, *self.hosts],
        )
        if not (token.isascii() and token.isprintable()):
            raise UsageError("NOVA_TOKEN holds a character that cannot go in a header. Use letters and digits.")
        if not _is_loopback(self.host) and not (self.certificate and len(token) >= LEAST_TOKEN_CHARS):
            raise UsageError(
                f"Other machines could reach {self.host}. "
                f"Give --cert and --key, and a token of {LEAST_TOKEN_CHARS} characters or more."
            )
        if self.certificate or self.key:
            names += _names_in(self.certificate, self.key)
        try:
            socket.create_server(
                (self.host, self.port), family=socket.AF_INET6 if ":" in self.host else socket.AF_INET
            ).close()
        except OSError as error:
            raise UsageError(
                f"Cannot listen on {self.host}:{self.port}: {error.strerror}. Give another --port."
            ) from None
        return token, names

    @property
    def url(self) -> str:
        return f"http{'s' * bool(self.certificate)}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def free_port(preferred: int) -> int:
    try:
        listener = socket.create_server((LOOPBACK[0], preferred))
    except OSError:
        listener = socket.create_server((LOOPBACK[0], 0))
    with listener:
        return int(listener.getsockname()[1])


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host in LOOPBACK


def _names_in(certificate: Path | None, key: Path | None) -> list[str]:
    from cryptography import x509

    try:
        if not (certificate and key):
            raise ValueError("both are needed")
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        extensions = x509.load_pem_x509_certificate(certificate.read_bytes()).extensions
        return [str(name.value) for name in extensions.get_extension_for_class(x509.SubjectAlternativeName).value]
    except (OSError, ValueError, x509.ExtensionNotFound) as error:
        raise UsageError(
            f"Cannot use --cert and --key: {error}. Give PEM files that match, and name the host."
        ) from None


class Replica:
    def __init__(self, runtime: "Runtime", site: Site, env: dict[str, str], *access: Any) -> None:
        from nova_ray.serve import app
        from nova_ray.service.hub import Hub

        os.environ.update(env)
        _keep_replica_port_on(_own_ip())
        (hub := Hub(View(runtime.store, site.folders), lambda: runtime, "serve", site.address)).runtime()
        self._made = app.create(hub, *access)

    def __serve_build_asgi_app__(self) -> Any:
        return self._made


def _own_ip() -> str:
    import ray

    return str(ray.util.get_node_ip_address())


def _keep_replica_port_on(ip: str) -> None:
    """Serve would open a replica's own gRPC port on every interface, and has no setting for that."""
    from ray.serve._private import replica

    bind = vars(replica)["add_port_to_grpc_server"]
    vars(replica)["add_port_to_grpc_server"] = lambda server, _: bind(server, f"[{ip}]:0" if ":" in ip else f"{ip}:0")


def next_time(at: datetime.time, now: datetime.datetime) -> datetime.datetime:
    return datetime.datetime.combine(now.date() + datetime.timedelta(at <= now.time()), at)


def run(site: Site, ready: Callable[[Sign], None], daily: Callable[["Runtime"], None], at: datetime.time) -> NoReturn:
    """Until it is interrupted."""
    view = View(Store(), site.folders)
    token, hosts = site.checked()
    sign = Sign(site.url, [*map(str, view.folders)])
    with connect(site.address, project=view.folders[0], echo=False) as runtime, contextlib.ExitStack() as serving:
        import ray
        from ray import serve

        from nova_ray.sync.service import in_background

        logging.getLogger("ray.serve").setLevel(logging.ERROR)
        tls = {"ssl_certfile": str(site.certificate), "ssl_keyfile": str(site.key)} if site.certificate else {}
        quiet = {"enable_access_log": False, "log_level": "WARNING"}
        here = {"num_cpus": 0, "resources": {f"node:{_own_ip()}": 0.001}}  # where the store is
        options: dict[str, Any] = {
            "max_ongoing_requests": MAX_CONNECTIONS,
            "graceful_shutdown_timeout_s": 1,
            "ray_actor_options": here,
        }
        env = {name: value for name, value in os.environ.items() if name.startswith("NOVA_")}
        env |= {"NOVA_HOME": str(view.store.home)}
        with contextlib.suppress(ValueError):  # it would keep its own host, port and certificate, and ignore ours
            ray.get_actor("SERVE_CONTROLLER_ACTOR", namespace="serve")
            raise UsageError(
                "This cluster already runs Ray Serve. If nothing needs that, end it with `serve shutdown`."
            )
        try:
            serve.start("HeadOnly", {"host": site.host, "port": site.port, **tls}, logging_config=quiet)
            deployment = serve.deployment(name=NAME, logging_config=quiet, **options)(serve.ingress()(Replica))
            access = token, hosts, sign, runtime.local.dashboard if runtime.local else ""
            serve.run(deployment.bind(runtime, site, env, *access), name=NAME, logging_config=quiet)
            serving.enter_context(sign.posted(view.store.home))
            serving.enter_context(in_background(view.store.home))
            ready(sign)
            due = next_time(at, datetime.datetime.now())
            while True:  # by the wall clock, which goes on while a laptop sleeps
                if not runtime.local:
                    time.sleep(LOOK_SECONDS)
                elif runtime.local.keeper.ends_within(LOOK_SECONDS):
                    raise NovaError("Ray has stopped. Start the server again, and its runs resume.")
                if datetime.datetime.now() >= due:
                    daily(runtime)
                    due = next_time(at, datetime.datetime.now())
        finally:
            if not runtime.local:
                serve.shutdown()
