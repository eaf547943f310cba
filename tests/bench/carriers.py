"""The processes that carry a near LAN's traffic to a far LAN, all on loopback."""

import io
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from tests.bench.processes import spawn
from tests.support.gateways import Gateway, start, wait_until_linked
from tests.support.namespaces import eventually
from tests.support.sockets import free_port, udp

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Carrier:
    near_port: int  # where it hears the near LAN
    far_port: int  # where it speaks to the far one
    pids: list[int]  # the sender's is first
    line_bytes: Callable[[], float] | None  # with IP and UDP headers; None if it sends just what it hears
    gateways: tuple[Gateway, ...] = ()


@contextmanager
def socat() -> Iterator[Carrier]:
    near, line, far = free_port(), free_port(), free_port()
    with ExitStack() as stack:
        pids = [
            spawn(stack, "socat", "-u", f"UDP4-RECV:{heard},bind={HOST},rcvbuf={32 << 20}", f"UDP4-SENDTO:{HOST}:{to}")
            for heard, to in ((near, line), (line, far))
        ]
        _wait_until_bound(near, line)
        yield Carrier(near, far, pids, None)


@contextmanager
def zstd(manner: str) -> Iterator[Carrier]:
    """`manner` is "each" or "stream"."""
    near, line, far = free_port(), free_port(), free_port()
    relay = sys.executable, Path(__file__).with_name("zstd_relay.py")
    with ExitStack() as stack:
        counter = Path(stack.enter_context(tempfile.TemporaryDirectory()), "counter")
        counter.write_bytes(bytes(8))
        pids = [
            spawn(stack, *relay, f"pack_{manner}", near, line, counter),
            spawn(stack, *relay, f"unpack_{manner}", line, far),
        ]
        _wait_until_bound(near, line)
        yield Carrier(near, far, pids, lambda: int.from_bytes(counter.read_bytes(), sys.byteorder))


def _wait_until_bound(*ports: int) -> None:
    def bound() -> set[int]:
        lines = Path("/proc/net/udp").read_text().splitlines()[1:]
        return {int(line.split()[1].partition(":")[2], 16) for line in lines}

    eventually(lambda: bound() >= set(ports), "the relays")


@contextmanager
def sites(peers: int = 1, **line: str) -> Iterator[tuple[Gateway, ...]]:
    """A near gateway and its peers, not yet started. `line` has keys of [[peer]]."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(redirect_stdout(io.StringIO()))  # a gateway prints its log as it is killed
        names = ["near", *(f"far{number}" for number in range(peers))]
        near, *others = gateways = tuple(Gateway(stack, folder, name, f"{HOST}:{free_port()}") for name in names)
        unread = stack.enter_context(udp()).getsockname()[1]  # a site with no LAN would be sent nothing
        for each in gateways:
            heard_at = free_port() if each is others[0] else unread
            each.lans.append({"listen": f"{HOST}:{free_port()}", "send_to": f"{HOST}:{heard_at}"})
        for other in others:
            near.knows(other, address=other.site["listen"], **line)
            other.knows(near, **line)
        try:
            yield gateways
        except Exception as error:
            for each in gateways[:2]:
                error.add_note(f"The {each.name} gateway said:\n{each.log if each.process else ''}")
            raise


@contextmanager
def longhaul(peers: int = 1, **line: str) -> Iterator[Carrier]:
    with sites(peers, **line) as gateways:
        near, far = gateways[:2]
        start(*gateways[1:])
        start(near)
        wait_until_linked(*gateways)
        for other in gateways[2:]:  # they must not take the cores from the sender, or from the one that is judged
            os.setpriority(os.PRIO_PROCESS, other.process.pid, min(os.nice(0) + 5, 19))
        ports = (int(address.partition(":")[2]) for address in (near.lans[0]["listen"], far.lans[0]["send_to"]))
        pids = [each.process.pid for each in gateways]
        yield Carrier(*ports, pids, lambda: metric(near, "peer_sent_bytes_total"), gateways)


def metric(gateway: Gateway, name: str, **labels: str) -> float:
    """NaN from a gateway that is too busy to answer."""
    try:
        return gateway.metric(name, **labels)
    except OSError:
        return math.nan
