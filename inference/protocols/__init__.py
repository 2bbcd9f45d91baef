"""The protocol registry. To add a protocol, write its module and add it to `PROTOCOLS`."""

from inference.common.errors import UserError
from inference.protocols.base import Protocol
from inference.protocols.chest.base import ChestProtocol
from inference.protocols.chest.cvc import CvcProtocol
from inference.protocols.chest.ett import EttProtocol
from inference.protocols.chest.ett_ruler import EttRulerProtocol
from inference.protocols.chest.picc import PiccProtocol
from inference.protocols.ivc import IVC
from inference.protocols.procedure import PROCEDURE

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol
    for protocol in (PiccProtocol(), CvcProtocol(), EttProtocol(), EttRulerProtocol(), IVC, PROCEDURE)
}


def get_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise UserError(f"There is no protocol “{name}”. Choose one of {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]


def require_chest_protocol(protocol: Protocol) -> ChestProtocol:
    """Return `protocol` if it is a chest protocol, and raise `UserError` otherwise."""
    if not isinstance(protocol, ChestProtocol):
        raise UserError(f"This operation requires a chest radiograph protocol, not protocol={protocol.name}.")
    return protocol
