"""Checks that a server is there before anything is started for it."""

import socket
import urllib.request
from urllib.parse import urlsplit

from nova_actors.errors import ModelUnavailable, UsageError


def proxy_for(url: str) -> str | None:
    parts, proxies = urlsplit(url), urllib.request.getproxies()
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(parts.hostname or ""):
        return None
    return proxies.get(parts.scheme) or proxies.get("all")


def check_reachable(url: str, variable: str, advice: str) -> None:
    """Fail at once where a client library would retry for half a minute."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (KeyError, ValueError):
        host = None
    if not host:
        raise UsageError(f"{variable} is not a URL. It should start with http:// or https://.")
    if proxy_for(url):
        return  # only the proxy can tell; the first request will
    try:
        socket.create_connection((host, port), timeout=5).close()
    except OSError as error:
        raise ModelUnavailable(f"Cannot reach {host}:{port} ({error.strerror or error}). {advice}") from None
