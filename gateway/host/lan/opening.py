"""The choice of a LAN's kind of socket."""

from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.host.lan.ethernet import EthernetSocket
from gateway.host.lan.udp import UdpLanSocket


def open_lan_socket(
    lan: Lan, journal: Journal, hear: bool = True, speak: bool = True, event_sockets: bool = False, own_port: int = 0
) -> UdpLanSocket | EthernetSocket:
    """Raises UserError. Only DIS has event sockets. `own_port` marks what any host of the site sends."""
    if lan.is_raw:
        return EthernetSocket(lan, journal, hear, own_port)
    return UdpLanSocket(lan, journal, hear, speak, event_sockets and lan.dialect.is_dis, own_port)
