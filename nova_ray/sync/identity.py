"""A device's Ed25519 key, which signs its logs and its end of a link. It is kept with the settings, not the data."""

import base64
import datetime
import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from nova_actors.journal.disk import write_whole

PEM = serialization.Encoding.PEM


def keys_folder() -> Path:
    return platformdirs.user_config_path("nova-ray") / "device-keys"


def id_of(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:32]


@functools.lru_cache(256)
def key_in(certificate: str) -> Ed25519PublicKey:
    """A certificate is DER, in base 64. Raises ValueError."""
    if not isinstance(
        key := x509.load_der_x509_certificate(base64.b64decode(certificate)).public_key(), Ed25519PublicKey
    ):
        raise ValueError("its key is not Ed25519")
    return key


@dataclass(frozen=True)
class Identity:
    path: Path
    key: Ed25519PrivateKey
    certificate: str

    @functools.cached_property
    def id(self) -> str:
        return id_of(self.key.public_key())

    @classmethod
    def load(cls, path: Path) -> "Identity":
        key = serialization.load_pem_private_key(content := path.read_bytes(), None)
        assert isinstance(key, Ed25519PrivateKey)
        der = x509.load_pem_x509_certificate(content).public_bytes(serialization.Encoding.DER)
        return cls(path, key, base64.b64encode(der).decode())

    @classmethod
    def create(cls, folder: Path) -> "Identity":
        key = Ed25519PrivateKey.generate()
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, own := id_of(key.public_key()))])
        always = datetime.datetime(2000, 1, 1), datetime.datetime(9999, 1, 1)  # a device is revoked, and never expires
        certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *always).sign(key, None)
        secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(folder / f"{own}.pem", secret + certificate.public_bytes(PEM))  # which only the user can read
        return cls.load(folder / f"{own}.pem")
