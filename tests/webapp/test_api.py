"""The OpenAPI schema's validity, and IDs that are out of range."""

from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema

from tests.support.factories.projects import create_client


def test_api_schema_is_valid_and_generated_without_warnings(client):
    GENERATOR_STATS.reset()
    validate_schema(client.get("/api/schema/").json())
    assert not GENERATOR_STATS


def test_read_api_returns_404_for_id_outside_bigint_range(factory):
    assert create_client(factory.reader).get(f"/api/reads/{10**30}/").status_code == 404
