"""Keys in backups, request bodies on disk and the broker's certificate."""

import io
import runpy
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest
from celery import Celery
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given
from hypothesis import strategies as st
from waitress.buffers import OverflowableBuffer

from inference.common.errors import UserError
from webapp.backup.keys import read_keys, save_recovery_key, write_keys
from webapp.server.encrypted_files import open_encrypted_temporary_file
from webapp.server.web import create_web_server

BODY = b"DOE^JANE " * 400_000


def read_unnamed_files(directory):
    """Return the stored bytes of each unnamed file in `directory` that this process has open."""
    links = [link for link in Path("/proc/self/fd").iterdir() if link.exists()]
    return [link.read_bytes() for link in links if str(link.readlink()).startswith(f"{directory}/#")]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_large_request_bodies_are_encrypted_on_disk(settings, tmp_path, rf):
    settings.DATA_DIR = tmp_path
    server = create_web_server(host="127.0.0.1", port=0)
    server.task_dispatcher.shutdown()
    server.close()
    (buffer := OverflowableBuffer(server.adj.inbuf_overflow)).append(BODY)
    upload = rf.post("/", {"file": SimpleUploadedFile("a.zip", BODY)}).FILES["file"]
    assert buffer.getfile().read() == b"".join(upload.chunks()) == BODY
    stored = read_unnamed_files(tmp_path)
    assert [(len(content), b"DOE^JANE" in content) for content in stored] == [(len(BODY), False)] * 2


@given(st.lists(st.binary(max_size=50)), st.integers(0, 200))
def test_encrypted_file_reads_from_any_offset(chunks, offset):
    with open_encrypted_temporary_file() as file:
        for chunk in chunks:
            file.raw.write(chunk)
        file.raw.seek(offset)
        assert file.raw.read() == b"".join(chunks)[offset:]


def test_read_keys_accepts_pseudonym_key_or_unencrypted_format(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    expected = {"secret": settings.SECRET_KEY, "pseudonym": settings.PSEUDONYM_KEY}
    encrypted, clear = (ZipFile(io.BytesIO(), "w") for _ in range(2))
    write_keys(encrypted, key_path := save_recovery_key())
    write_keys(clear, None)
    assert clear.namelist() == ["keys/secret", "keys/pseudonym"]
    key_path.write_text("not a key")
    assert read_keys(encrypted, None) == expected
    settings.PSEUDONYM_KEY = "another installation"
    assert read_keys(clear, None) == expected
    with pytest.raises(UserError, match="--key-file does not hold"):
        read_keys(encrypted, key_path)


def write_self_signed_certificate(path, hostname):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={hostname}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(hostname)]), critical=False)
    pem = serialization.Encoding.PEM
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


@pytest.mark.parametrize(("query", "cause"), [("", "self.signed"), ("?ssl_ca_certs={}", "mismatch")])
def test_rediss_verifies_certificate_and_hostname(tmp_path, monkeypatch, query, cause):
    write_self_signed_certificate(certificate := tmp_path / "server.pem", "redis.test")
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
    with context.wrap_socket(socket.create_server(("127.0.0.1", 0)), server_side=True) as listener:
        threading.Thread(target=pytest.raises, args=(OSError, listener.accept), daemon=True).start()
        url = f"rediss://127.0.0.1:{listener.getsockname()[1]}/0{query.format(certificate)}"
        monkeypatch.setenv("REDIS_URL", url)
        app = Celery(set_as_current=False, fixups=[])
        app.config_from_object(runpy.run_path("webapp/settings.py"), namespace="CELERY")
        with app.connection() as connection, pytest.raises(Exception, match=f"VERIFY_FAILED.*{cause}"):
            connection.ensure_connection(max_retries=0)
