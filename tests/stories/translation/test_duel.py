"""A raw-Ethernet SIMNET tank and an opendis tank, each behind a real gateway in a namespace of its own."""

import io
import random
import socket
import threading
from contextlib import ExitStack

import pytest
from opendis import dis7
from opendis.DataOutputStream import DataOutputStream
from opendis.PduFactory import createPdu
from pyproj import Transformer

from tests.support.bridge_rig import DIS_SABOT, DIS_T72
from tests.support.gateways import Gateway, start, wait_until_linked
from tests.support.namespaces import Host, cable, eventually
from tests.support.simnet_tank import RawTank

OURS, THEIRS = (1, 1, 1), (2, 1, 1)


def on_the_earth(east, north, up):
    """Of the terrain whose origin is 37.9, -85.95, 200, in UTM zone 16."""
    easting, northing = Transformer.from_crs(4326, 32616, always_xy=True).transform(-85.95, 37.9)
    longitude, latitude = Transformer.from_crs(32616, 4326, always_xy=True).transform(easting + east, northing + north)
    return Transformer.from_crs(4979, 4978, always_xy=True).transform(longitude, latitude, 200 + up)


def set_id(identifier, numbers):
    identifier.siteID, identifier.applicationID, identifier.entityID = numbers


def id_of(identifier):
    return identifier.siteID, identifier.applicationID, identifier.entityID


def set_type(entity_type, fields):
    for name, field in zip(vars(entity_type), fields, strict=True):
        setattr(entity_type, name, field)


class OpenDisTank:
    def __init__(self, stack):
        self.socket = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self.socket.bind(("0.0.0.0", 3000))
        self.socket.setblocking(False)
        self.seen, self.hits = {}, []

    def send(self, pdu):
        pdu.exerciseID, pdu.pduStatus = 1, 0
        pdu.pduType, pdu.protocolFamily = type(pdu).pduType, type(pdu).protocolFamily  # its constructor hides them
        for _ in range(2):  # the library leaves the length to its user
            pdu.serialize(DataOutputStream(written := io.BytesIO()))
            pdu.length = written.tell()
        self.socket.sendto(written.getvalue(), ("10.2.0.255", 3000))

    def appear(self, location):
        state = dis7.EntityStatePdu()
        state.entityAppearance = state.capabilities = 0
        set_id(state.entityID, THEIRS)
        set_type(state.entityType, DIS_T72)
        state.forceId, state.deadReckoningParameters.deadReckoningAlgorithm = 2, 2
        state.entityLocation.x, state.entityLocation.y, state.entityLocation.z = location
        self.send(state)

    def shoot(self, location):
        hit = dis7.DetonationPdu()
        set_id(hit.firingEntityID, THEIRS)
        set_id(hit.targetEntityID, OURS)
        set_type(hit.descriptor.munitionType, DIS_SABOT)
        hit.eventID.eventNumber, hit.detonationResult = 5, 1
        place = hit.location
        place.x, place.y, place.z = location
        self.send(hit)

    def listen(self):
        while True:
            try:
                pdu = createPdu(self.socket.recv(65536))
            except BlockingIOError:
                return self
            if pdu.pduType == 1:
                self.seen[id_of(pdu.entityID)] = pdu
            elif pdu.pduType == 3 and id_of(pdu.targetEntityID) == THEIRS:
                self.hits.append(pdu)


class LossyWan:
    """A relay between the gateways. Once `loss` is set, it drops that share, and the first few datagrams each way."""

    def __init__(self, stack, ends):
        self.loss, self.dropped = 0, dict.fromkeys(ends, 0)
        self._socket = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        self._socket.bind(("0.0.0.0", 7400))
        self._socket.settimeout(0.05)
        self._over, self._chance = threading.Event(), random.Random(1)
        thread = threading.Thread(target=self._relay, args=[dict(zip(ends, reversed(ends), strict=True))])
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._over.set)

    def _relay(self, other_end):
        while not self._over.is_set():
            try:
                datagram, (host, _) = self._socket.recvfrom(65536)
            except TimeoutError:
                continue
            if self.loss and (self.dropped[host] < 2 or self._chance.random() < self.loss):
                self.dropped[host] += 1
            else:
                self._socket.sendto(datagram, (other_end[host], 7400))


@pytest.fixture
def duel(tmp_path):
    with ExitStack() as stack:
        old_sim, old_host, middle, new_host, new_sim = (Host(stack) for _ in range(5))
        cable((old_sim, "eth0", "10.1.0.2/24"), (old_host, "lan", "10.1.0.1/24"))
        old_host.address("lan", "10.1.0.1/24", "del")  # SIMNET needs no IP
        cable((old_host, "wan", "10.8.0.1/24"), (middle, "west", "10.8.0.2/24"))
        cable((new_host, "wan", "10.9.0.1/24"), (middle, "east", "10.9.0.2/24"))
        cable((new_sim, "eth0", "10.2.0.2/24"), (new_host, "lan", "10.2.0.1/24"))
        old = Gateway(stack, tmp_path, "old", "0.0.0.0:7400", old_host)
        new = Gateway(stack, tmp_path, "new", "0.0.0.0:7400", new_host)
        old.lans = [{"protocol": "simnet", "interface": "lan", "origin": "37.9,-85.95,200"}]
        new.lans = [{"interface": "lan"}]
        old.knows(new, address="10.8.0.2:7400", rate="256kbit")
        new.knows(old, rate="256kbit")
        with middle.inside():
            wan = LossyWan(stack, ("10.8.0.1", "10.9.0.1"))
        with old_sim.inside():
            abrams = RawTank(stack, "eth0", OURS)
        with new_sim.inside():
            t72 = OpenDisTank(stack)
        start(old, new)
        wait_until_linked(old, new)
        wan.loss = 0.2
        yield old, new, wan, abrams, t72


def test_a_simnet_tank_and_an_opendis_tank_each_score_exactly_one_hit(duel):
    old, new, wan, abrams, t72 = duel
    ours, theirs = on_the_earth(1000, 2000, 11.2), on_the_earth(1000, 3000, 11.1)

    def see_each_other():
        abrams.appear(location=(1000, 2000, 10))
        t72.appear(theirs)
        return THEIRS in abrams.listen().seen and OURS in t72.listen().seen

    eventually(see_each_other, "the tanks to see each other")
    place = t72.seen[OURS].entityLocation
    assert (place.x, place.y, place.z) == pytest.approx(ours, abs=0.05)
    assert abrams.seen[THEIRS].location == pytest.approx(
        (1000, 3000, 10), abs=2.5
    )  # it lies as Euler angles of 0 put it

    wan.dropped = dict.fromkeys(wan.dropped, 0)
    request = abrams.shoot(THEIRS, respondent=THEIRS[:2])
    abrams.send(request)
    t72.shoot(ours)
    eventually(lambda: see_each_other() and abrams.hits and t72.hits and len(abrams.responses) == 2, "both hits")
    abrams.send(request[:50])
    eventually(lambda: old.metric("lan_translations_total", outcome="truncated") == 1, "a damaged frame to be counted")
    assert old.stop() == new.stop() == 0
    assert (len(abrams.listen().hits), len(t72.listen().hits)) == (1, 1)
    assert (abrams.hits[0].vehicle, id_of(t72.hits[0].firingEntityID)) == (THEIRS, OURS)
    assert min(wan.dropped.values()) >= 2
    assert OURS not in abrams.seen
    assert {frame[:6].hex(":") for frame in abrams.frames} == {"03:00:00:00:01:01"}
