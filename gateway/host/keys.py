"""A site's identity: one PEM file with a private key and a self-signed certificate, known by its fingerprint."""

import datetime
import os
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa

from gateway.base.errors import UserError
from gateway.base.text import as_typed, decode

MAX_FILE_BYTES = 65_536

PrivateKey = ed25519.Ed25519PrivateKey | ed448.Ed448PrivateKey | ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


@dataclass(frozen=True, slots=True)
class Identity:
    key: PrivateKey
    certificate: x509.Certificate
    fingerprint: str


def fingerprint_of(certificate: x509.Certificate) -> str:
    return "sha256:" + certificate.fingerprint(hashes.SHA256()).hex()


def generate(path: Path) -> str:
    """Write a new identity that only its owner can ever read, and return its fingerprint. Never overwrites."""
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = _certify(key)
    encoding = serialization.Encoding.PEM
    text = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    try:
        _create(path, text + certificate.public_bytes(encoding))
    except FileExistsError:
        raise UserError(f"{path} already exists, and a key is never overwritten. Choose another name.") from None
    except OSError as error:
        raise UserError(f"{path}: cannot write the key: {error.strerror}. Choose a folder you can write in.") from None
    return fingerprint_of(certificate)


def _certify(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    """As small as can be, since it crosses a thin line in every handshake. Peers pin it whole, and ignore its dates."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "longhaul")])
    builder = x509.CertificateBuilder().subject_name(name).issuer_name(name).public_key(key.public_key())
    builder = builder.not_valid_before(datetime.datetime(2000, 1, 1))
    builder = builder.not_valid_after(datetime.datetime(9999, 12, 31, 23, 59, 59))  # RFC 5280's "no expiry"
    return builder.serial_number(1).sign(key, hashes.SHA256())


def _create(path: Path, content: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        os.unlink(path)  # half a key would block the next try
        raise


def exposure(path: Path) -> str | None:
    """A warning, if others can get at the key. A service's group may read one that only root can change."""
    try:
        found = path.stat()
    except OSError:
        return None
    is_roots = found.st_uid == 0 and found.st_gid != 0
    if found.st_mode & (0o026 if is_roots else 0o066):
        return (
            f"{path} is open to other users, who could pose as this site. Run: chmod {640 if is_roots else 600} {path}"
        )
    return None


def load(path: Path) -> Identity:
    text = _read(path)
    remedy = "Name a file that `longhaul keygen` wrote."
    try:
        key = serialization.load_pem_private_key(text, password=None)
    except TypeError:
        raise UserError(f"{path}: the key has a passphrase, which a gateway cannot ask for. {remedy}") from None
    except (ValueError, UnsupportedAlgorithm):
        raise UserError(f"{path} holds no private key in PEM form. {remedy}") from None
    try:
        certificate = x509.load_pem_x509_certificate(text)
        matches = certificate.public_key() == key.public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise UserError(f"{path} holds a key but no certificate. {remedy}") from None
    if not matches:
        raise UserError(f"{path}: the certificate belongs to another key. {remedy}")
    if not isinstance(key, PrivateKey) or not _suits_dtls(key):
        raise UserError(f"{path}: the key is too weak for DTLS 1.3, or of a kind that it does not use. {remedy}")
    return Identity(key, certificate, fingerprint_of(certificate))


def _suits_dtls(key: PrivateKey) -> bool:
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return isinstance(key.curve, ec.SECP256R1 | ec.SECP384R1 | ec.SECP521R1)
    return not isinstance(key, rsa.RSAPrivateKey) or key.key_size >= 2048


def _read(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES)
    except FileNotFoundError:
        raise UserError(f"{path}: there is no such key file. Make one with `longhaul keygen {path}`.") from None
    except OSError as error:
        raise UserError(
            f"{path}: cannot read the key: {error.strerror}. It must be a file that the gateway's user can read."
        ) from None
    return "\n".join(line.strip() for line in as_typed(decode(content)[0]).split("\n")).encode()
