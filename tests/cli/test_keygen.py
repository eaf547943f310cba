import datetime
import hashlib
import os
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.base.errors import UserError
from gateway.host import keys
from tests.cli.in_process import refuses, succeeds

CERTIFICATE = "-----BEGIN CERTIFICATE-----"


def test_keygen_prints_only_the_hash_of_a_small_certificate(tmp_path):
    printed = succeeds(f"keygen {tmp_path}/knox.pem")
    der = ssl.PEM_cert_to_DER_cert(CERTIFICATE + (tmp_path / "knox.pem").read_text().partition(CERTIFICATE)[2])
    assert printed == f"sha256:{hashlib.sha256(der).hexdigest()}\n"
    assert len(der) < 320


def test_a_key_is_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        keys.generate(tmp_path / "knox.pem")
    finally:
        os.umask(umask)
    assert (tmp_path / "knox.pem").stat().st_mode & 0o777 == 0o600


def test_keygen_never_overwrites(tmp_path):
    fingerprint = keys.generate(tmp_path / "knox.pem")
    assert "never overwritten" in refuses(f"keygen {tmp_path}/knox.pem")
    assert keys.load(tmp_path / "knox.pem").fingerprint == fingerprint


def test_keygen_does_not_follow_a_dangling_link(tmp_path):
    (tmp_path / "knox.pem").symlink_to(tmp_path / "elsewhere")
    refuses(f"keygen {tmp_path}/knox.pem")
    assert not (tmp_path / "elsewhere").exists()


def test_a_missing_folder_is_explained(tmp_path):
    assert "cannot write the key" in refuses(f"keygen {tmp_path}/nowhere/knox.pem")


def pem_pair(curve=ec.SECP256R1, passphrase=None) -> tuple[bytes, bytes]:
    key, name, day = (
        ec.generate_private_key(curve()),
        x509.Name.from_rfc4514_string("CN=a"),
        datetime.datetime(2001, 1, 1),
    )
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day).sign(key, hashes.SHA256())
    lock = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    pem = serialization.Encoding.PEM
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock), certificate.public_bytes(pem)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_an_expired_certificate_from_elsewhere_loads_after_a_trip_through_windows(tmp_path, encoding):
    key, certificate = pem_pair()
    (tmp_path / "own.pem").write_text((certificate + key).decode(), encoding, newline="\r\n")
    assert keys.load(tmp_path / "own.pem").certificate == x509.load_pem_x509_certificate(certificate)


def test_a_key_loads_after_being_pasted_into_a_document(tmp_path):
    fingerprint = keys.generate(tmp_path / "knox.pem")
    lines = (tmp_path / "knox.pem").read_text().replace(" ", "\u00a0").splitlines()
    (tmp_path / "pasted.pem").write_text("".join(f"    {line} \r" for line in lines), "utf-8")
    assert keys.load(tmp_path / "pasted.pem").fingerprint == fingerprint


BAD_KEYS = {
    "no private key": lambda: pem_pair()[1],
    "no certificate": lambda: pem_pair()[0],
    "another key": lambda: pem_pair()[0] + pem_pair()[1],
    "passphrase": lambda: b"".join(pem_pair(passphrase=b"secret")),
    "too weak": lambda: b"".join(pem_pair(ec.SECP224R1)),
}


@pytest.mark.parametrize("fault", BAD_KEYS)
def test_a_key_that_cannot_serve_is_explained(tmp_path, fault):
    (tmp_path / "bad.pem").write_bytes(BAD_KEYS[fault]())
    with pytest.raises(UserError, match=fault):
        keys.load(tmp_path / "bad.pem")
