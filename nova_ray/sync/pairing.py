"""One-time codes. One holds where a device listens, the hash of its key, and a secret that it takes once."""

import base64
import hashlib
import ipaddress
import json
import secrets
import socket
import time

import psutil
from pydantic import TypeAdapter

from nova_actors.errors import UsageError
from nova_ray.sync.link import MAX_STRANGERS_BYTES, Address, Join, Link, Message
from nova_ray.sync.log import Unsound
from nova_ray.sync.replica import Replica

PREFIX = "nova1-"
MINUTES = 10
CODE = TypeAdapter(tuple[str, str, int, list[str]])


def own_hosts() -> list[str]:
    up = {name for name, facts in psutil.net_if_stats().items() if facts.isup}
    found = [each for name, own in psutil.net_if_addrs().items() if name in up for each in own]
    hosts = [each.address for each in found if each.family == socket.AF_INET]
    return [host for host in hosts if not ipaddress.ip_address(host).is_loopback][:6] or hosts


def _mark(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _open_invitations(replica: Replica) -> dict[str, float]:
    return {mark: until for mark, until in replica.book.fact("invitations", {}).items() if until > time.time()}


def is_expecting(replica: Replica) -> bool:
    return bool(_open_invitations(replica))


def invite(replica: Replica) -> str:
    """Returns the secret."""
    with replica.book.turn():
        secret = secrets.token_urlsafe(16)
        replica.book.keep("invitations", _open_invitations(replica) | {_mark(secret): time.time() + 60 * MINUTES})
        replica.book.changing()
    return secret


def code(device: str, secret: str, port: int, hosts: list[str]) -> str:
    packed = json.dumps([device, secret, port, hosts], separators=(",", ":")).encode()
    return PREFIX + base64.urlsafe_b64encode(packed).decode().rstrip("=")


def admit(replica: Replica, join: Join) -> Message:
    with replica.book.turn():
        if not (invitations := _open_invitations(replica)).pop(_mark(join.secret), None):
            replica.book.alerts.add("warning", "Refused a device whose code is used, expired or wrong")
            return Message(refusal="The code is used or expired. Get a new one with `nova sync invite`.")
        replica.book.keep("invitations", invitations)
        try:
            replica.pair(join.device)
        except UsageError as error:
            return Message(refusal=str(error))
        return Message(welcome=replica.book.own)


async def join(replica: Replica, typed: str) -> str:
    """Returns the name of the device that invited."""
    try:
        packed = "".join(typed.split()).strip("'\"`").removeprefix(PREFIX)
        device, secret, port, hosts = CODE.validate_json(base64.urlsafe_b64decode(packed + "=="))
    except ValueError:
        raise UsageError("That is not a whole code. Copy all of what `nova sync invite` prints.") from None
    addresses: list[Address] = [(host, port) for host in hosts]
    try:
        link = await Link.to(device, addresses, None)
        try:
            link.send(Message(join=Join(secret=secret, device=replica.book.own)))
            answer = await link.receive(MAX_STRANGERS_BYTES)
        finally:
            link.close()
    except (OSError, EOFError, OverflowError, Unsound) as error:
        raise UsageError(
            f"Cannot reach the other device at {', '.join(hosts)}, port {port}: {error}. "
            "Keep `nova serve` running there, or invite with --host."
        ) from None
    if not answer.welcome or answer.welcome.id != device:
        raise UsageError(answer.refusal or "The other device did not answer as expected.")
    replica.pair(answer.welcome)
    replica.book.keep(f"addresses {device}", addresses)
    return answer.welcome.name
