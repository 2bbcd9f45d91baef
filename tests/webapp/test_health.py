"""The health check route."""

import errno
from unittest.mock import Mock

from annotate.common.storage import DiskStorage
from webapp import health


def test_health_check_probes_storage_once_per_interval(db, client, monkeypatch):
    save = Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))
    monkeypatch.setattr("webapp.health.STORAGE_PROBE_INTERVAL_S", 1e12)
    with monkeypatch.context() as patch:
        patch.setattr(DiskStorage, "_save", save)
        health._probe_storage_write.cache_clear()
        assert [client.get("/health/").json()["storage"] for _ in range(5)] == ["failing"] * 5
    assert save.call_count == 1
    monkeypatch.setattr("webapp.health.STORAGE_PROBE_INTERVAL_S", 1e-6)
    assert client.get("/health/").json()["storage"] == "ok"
