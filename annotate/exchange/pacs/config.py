"""Validated PACS settings. Hosts come from the settings only, never from a request."""

import re
from ipaddress import ip_address
from typing import Annotated, Any, NamedTuple, Self

from django.conf import settings
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from inference.common.errors import UserError, get_validation_message

AE_TITLE = r"[ -?A-\[\]-~]{1,16}"
MAX_PORT = 65535


class Peer(NamedTuple):
    ae_title: str
    host: str
    port: int


def _parse_peer(text: str, expected_format: str) -> Peer:
    match = re.fullmatch(rf"(?:({AE_TITLE})@)?(\[[\w:.]+\]|[\w.-]+)(?::(\d{{1,5}}))?", text.strip())
    if match:
        ae_title, host, port = match.groups("")
        has_expected_parts = bool(ae_title) == ("@" in expected_format) and bool(port) == (
            ":" in expected_format
        )
        if has_expected_parts and int(port or 0) <= MAX_PORT:
            return Peer(ae_title, host.strip("[]"), int(port or 0))
    raise ValueError(f"it takes the form {expected_format}")


def _parse_senders(text: str) -> list[Peer]:
    peers = [_parse_peer(sender, "AE_TITLE@IP_ADDRESS") for sender in text.split(",")]
    return [peer._replace(host=str(ip_address(peer.host))) for peer in peers]


class PacsConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    url: Annotated[str, Field(pattern=r"^https?://[^/@\s]+(/\S*)?$")] = ""
    user: str = ""
    password: Annotated[str, Field(repr=False)] = ""
    token: Annotated[str, Field(repr=False)] = ""
    ca_file: str = ""
    address: Annotated[Peer, BeforeValidator(lambda text: _parse_peer(text, "AE_TITLE@HOST:PORT"))] | None = (
        None
    )
    ae_title: Annotated[str, Field(pattern=f"^{AE_TITLE}$")] = "TIPLINE"
    listen: Annotated[Peer, BeforeValidator(lambda text: _parse_peer(text, "HOST:PORT"))] | None = None
    senders: Annotated[list[Peer], BeforeValidator(_parse_senders)] = []
    per_minute: Annotated[float, Field(gt=0)] = 60
    """The rate limit for pulled studies or sent reads."""
    timeout_s: Annotated[float, Field(gt=0)] = 60
    retry_s: Annotated[float, Field(ge=0)] = 2
    """The delay before the first retry. It doubles with each further retry."""

    @model_validator(mode="after")
    def _validate_listener_has_senders(self) -> Self:
        if self.listen and not self.senders:
            raise ValueError("TIPLINE_PACS_LISTEN needs TIPLINE_PACS_SENDERS, the senders that are let in")
        return self


def get_pacs_config() -> PacsConfig:
    values: dict[str, Any] = {name.lower(): value for name, value in settings.PACS.items() if value}
    try:
        return PacsConfig.model_validate(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        name = "".join(f"TIPLINE_PACS_{str(part).upper()} is wrong: " for part in first_error["loc"][:1])
        raise UserError(f"{name}{get_validation_message(first_error)}.") from None
