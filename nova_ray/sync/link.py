"""The link between two devices: TLS 1.3 with a certificate at each end, and JSON messages behind their length."""

import asyncio
import base64
import contextlib
import ssl
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from nova_ray.sync.devices import MAX_DEVICES, Device
from nova_ray.sync.identity import Identity, id_of, key_in
from nova_ray.sync.log import Head, Unsound
from nova_ray.sync.logbook import MAX_COPIES
from nova_ray.sync.replica import Batch, LogName, Want

PROTOCOL = "nova-sync/1"
MAX_BYTES, MAX_STRANGERS_BYTES = 32 * 1024**2, 8192
CONNECT_SECONDS, SILENT_SECONDS = 10, 30

Address = tuple[str, int]


class Join(BaseModel):
    secret: str
    device: Device


class Message(BaseModel):
    """With no field set, it only says that its sender is still there."""

    port: int | None = Field(default=None, ge=1, le=65_535)
    """Where the sender listens."""
    heads: (
        Annotated[
            dict[LogName, Annotated[list[Head], Field(max_length=MAX_COPIES)]], Field(max_length=16 * MAX_DEVICES)
        ]
        | None
    ) = None
    done: int | None = None
    """The sender has offered what it had, and wants nothing more of this many lists of heads."""
    want: Want | None = None
    batch: Batch | None = None
    join: Join | None = None
    welcome: Device | None = None
    refusal: str | None = Field(default=None, max_length=300)


def tls(identity: Identity | None, *, listening: bool) -> ssl.SSLContext:
    """A caller compares the other's key with the one it expects. A listener lets a caller with none ask to join."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if listening else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version, context.check_hostname = ssl.TLSVersion.TLSv1_3, False
    context.verify_mode = ssl.CERT_OPTIONAL if listening else ssl.CERT_NONE
    context.set_alpn_protocols([PROTOCOL])
    if listening:
        context.num_tickets = 0
    if identity:
        context.load_cert_chain(identity.path)
    return context


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self.sent = reader, writer, 0
        if writer.is_closing() or not (
            (peer := writer.get_extra_info("peername")) and writer.get_extra_info("ssl_object")
        ):
            raise OSError("it ended the link, as it does for a device that is not paired")
        self.host, certificate = str(peer[0]), writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        self.certificate = base64.b64encode(certificate or b"").decode()
        self.device = ""
        """Whose key the other end has proved to hold, if any."""
        with contextlib.suppress(ValueError):
            self.device = id_of(key_in(self.certificate))

    @classmethod
    async def to(cls, device: str, addresses: list[Address], identity: Identity | None) -> "Link":
        """By whichever address answers first with that device's key. Raises OSError."""

        async def dial(host: str, port: int) -> "Link":
            opening = asyncio.open_connection(host, port, ssl=tls(identity, listening=False), server_hostname="")
            if (link := cls(*await asyncio.wait_for(opening, CONNECT_SECONDS))).device != device:
                link.close()
                raise OSError("another device answers there")
            return link

        tries, failure = [asyncio.create_task(dial(*address)) for address in addresses], OSError("no address is known")
        found = None
        try:
            for attempt in asyncio.as_completed(tries):
                try:
                    return (found := await attempt)
                except (OSError, UnicodeError) as error:
                    failure = OSError(str(error) or "it does not answer")
            raise failure
        finally:
            for task in tries:
                if not task.cancel() and not task.cancelled() and not task.exception() and task.result() is not found:
                    task.result().close()

    def send(self, message: Message) -> None:
        if self._writer.transport.get_write_buffer_size() > 2 * MAX_BYTES:
            raise Unsound("it asks for more than it reads")
        content = message.model_dump_json(exclude_none=True).encode()
        self._writer.write(len(content).to_bytes(4) + content)
        self.sent += len(content) + 4

    async def receive(self, most: int = MAX_BYTES) -> Message:
        """Raises `Unsound`, OSError or EOFError. A slow link is fine, and a silent one is not."""
        size = int.from_bytes(await asyncio.wait_for(self._reader.readexactly(4), SILENT_SECONDS))
        if size > most:
            raise Unsound(f"a message of {size:,} bytes is too large")
        content = bytearray()
        while len(content) < size:
            content += await asyncio.wait_for(
                self._reader.readexactly(min(size - len(content), 65_536)), SILENT_SECONDS
            )
        try:
            return Message.model_validate_json(content)
        except ValidationError:
            raise Unsound("a message cannot be decoded") from None

    def close(self) -> None:
        self._writer.close()
