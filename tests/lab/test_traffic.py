import math
import subprocess
from collections import Counter, defaultdict
from functools import cache
from itertools import islice, pairwise

import numpy as np
import pytest
from opendis.PduFactory import createPdu

from gateway.base.clock import SECOND
from gateway.lab.traffic import battle
from gateway.wire import dis
from gateway.wire.capture import CaptureWriter
from gateway.wire.stamps import HOUR_TICKS, ticks_apart
from gateway.world.dead_reckoning import reckon_states
from gateway.world.geodesy import to_geodetic
from tests.support import needs

ORIGIN = (-33.9, 151.2)


@cache
def combined() -> list[tuple[int, bytes]]:
    return list(battle(160, 40, 3, mix="combined", action=0.8, nets=2, site=9, exercise=4, origin=ORIGIN))


@cache
def decoded(pdu_type: int) -> list:
    return [(time_ns, createPdu(pdu)) for time_ns, pdu in combined() if pdu[dis.TYPE_AT] == pdu_type]


@cache
def successive_reports():
    """Each Entity State, the same entity's next one, and the seconds between them."""
    tracks = defaultdict(list)
    for time_ns, pdu in combined():
        if dis.is_entity_state(pdu):
            tracks[dis.key_at(pdu)].append((time_ns, pdu[: dis.STATE_BYTES]))
    pairs = [pair for track in tracks.values() for pair in pairwise(track)]
    before, after = (np.frombuffer(b"".join(pair[at][1] for pair in pairs), dis.ENTITY_STATE) for at in (0, 1))
    return before, after, np.array([(new[0] - old[0]) / SECOND for old, new in pairs])


def xyz(vector) -> np.ndarray:
    return np.array([vector.x, vector.y, vector.z])


def name(entity_id) -> tuple[int, int, int]:
    return entity_id.siteID, entity_id.applicationID, entity_id.entityID


def place_of(entity_id, time_ns: int) -> np.ndarray:
    """Where a receiver would draw an entity."""
    reports = [each for each in decoded(1) if each[0] <= time_ns and name(each[1].entityID) == name(entity_id)]
    reported_ns, state = reports[-1]
    return xyz(state.entityLocation) + xyz(state.entityLinearVelocity) * (time_ns - reported_ns) / SECOND


def test_the_seed_decides_the_battle():
    assert list(battle(20, 3, 1)) == list(battle(20, 3, 1)) != list(battle(20, 3, 2))


def test_an_endless_battle_streams():
    assert len(list(islice(battle(10, 1e9, 1), 50))) == 50


def test_datagrams_come_in_time_order_within_the_span():
    times_ns = [time_ns for time_ns, _ in combined()]
    assert times_ns == sorted(times_ns)
    assert 0 <= times_ns[0] < times_ns[-1] < 40 * SECOND


@pytest.mark.parametrize("entities", [1, 5, 41])
@pytest.mark.parametrize("mix", ["ground", "air", "combined"])
def test_every_entity_is_heard_in_the_first_second(entities, mix):
    assert len({dis.key_at(pdu) for _, pdu in battle(entities, 1, mix=mix)}) == entities


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [({}, 0.8, 1.4), ({"mix": "tanks", "parked": 0, "action": 1}, 2, 3), ({"parked": 1}, 0.2, 0.25)],
    ids=["ground battle", "tanks in action", "parked"],
)
def test_vehicles_report_as_often_as_real_ones(options, least, most):
    types = Counter(pdu[dis.TYPE_AT] for _, pdu in battle(160, 30, **options))
    assert least <= types[dis.ENTITY_STATE_TYPE] / 160 / 30 <= most
    assert set(types) == ({1} if options.get("parked") else {1, 2, 3})


def test_fire_can_be_held():
    assert {pdu[dis.TYPE_AT] for _, pdu in battle(80, 10, action=1, fire=False)} == {dis.ENTITY_STATE_TYPE}


def test_reports_come_when_the_gateways_dead_reckoning_reaches_a_threshold():
    before, after, elapsed_s = successive_reports()
    (drawn, drawn_turn), (real, real_turn) = reckon_states(before, elapsed_s), reckon_states(after, 0)
    error_m = np.linalg.norm(drawn - real, axis=1)
    error_deg = np.degrees(2 * np.arccos(np.abs((drawn_turn * real_turn).sum(axis=1)).clip(0, 1)))
    assert elapsed_s.max() <= 5
    assert 1 < error_m.max() < 1.4  # a threshold is passed by at most one frame's motion
    assert 3 < error_deg.max() < 8
    in_the_air = (before["algorithm"] == 4) & before["spin"].any(axis=1)
    assert in_the_air.sum() > 100
    assert np.percentile(error_deg[in_the_air], 95) < 4.5


def test_each_simulator_keeps_time_on_a_clock_of_its_own():
    before, after, elapsed_s = successive_reports()
    ticks = ticks_apart(after["timestamp"].astype(int) // 2, before["timestamp"].astype(int) // 2)
    assert ticks * 3600 / HOUR_TICKS == pytest.approx(elapsed_s, abs=1e-3)
    minutes = {state["id"][1]: state["timestamp"] * 60.0 // 2**32 for state in before}
    assert len(set(minutes.values())) > 1


def test_opendis_sees_upright_entities_that_face_where_they_go():
    kinds = set()
    for _, state in decoded(dis.ENTITY_STATE_TYPE)[::7]:
        latitude, longitude, height_m = to_geodetic(xyz(state.entityLocation))
        assert (math.degrees(latitude), math.degrees(longitude)) == pytest.approx(ORIGIN, abs=0.2)
        assert 150 < height_m < (3300 if state.entityType.domain == 2 else 250)
        psi, theta, phi = (getattr(state.entityOrientation, angle) for angle in ("psi", "theta", "phi"))
        forward = np.array([math.cos(psi) * math.cos(theta), math.sin(psi) * math.cos(theta), -math.sin(theta)])
        right_if_level = np.array([-math.sin(psi), math.cos(psi), 0])
        down = math.cos(phi) * np.cross(forward, right_if_level) - math.sin(phi) * right_if_level
        assert -down @ xyz(state.entityLocation) / 6.37e6 > (0.3 if state.entityType.domain == 2 else 0.97)
        velocity = xyz(state.entityLinearVelocity)
        assert forward @ velocity >= 0.98 * np.linalg.norm(velocity)
        kinds.add((state.entityType.entityKind, state.entityType.domain, state.numberOfVariableParameters))
    assert kinds == {(1, 1, 2), (1, 1, 0), (3, 1, 0), (1, 2, 0)}


def test_opendis_sees_shots_fly_from_the_shooter_to_the_target():
    fires = {(name(fire.firingEntityID), fire.eventID.eventNumber): (at, fire) for at, fire in decoded(dis.FIRE_TYPE)}
    assert len(decoded(dis.DETONATION_TYPE)) > 20
    for landed_ns, burst in decoded(dis.DETONATION_TYPE):
        fired_ns, fire = fires[name(burst.firingEntityID), burst.eventID.eventNumber]
        assert (landed_ns - fired_ns) / SECOND == pytest.approx(
            fire.range / np.linalg.norm(xyz(fire.velocity)), abs=0.1
        )
        assert math.dist(xyz(fire.location), place_of(fire.firingEntityID, fired_ns)) < 15
        if burst.detonationResult == 1:
            assert math.dist(xyz(burst.location), place_of(burst.targetEntityID, landed_ns)) < 15


def test_only_what_was_hit_shows_damage():
    hit = {name(burst.targetEntityID) for _, burst in decoded(dis.DETONATION_TYPE) if burst.detonationResult == 1}
    damaged = {name(state.entityID) for _, state in decoded(1) if state.entityAppearance >> 3 & 3}
    assert damaged and damaged <= hit


def test_opendis_hears_voice_only_from_a_keyed_radio():
    keyed = {}
    assert len(decoded(dis.SIGNAL_TYPE)) > 100
    for time_ns, pdu in sorted(decoded(dis.TRANSMITTER_TYPE) + decoded(dis.SIGNAL_TYPE), key=lambda each: each[0]):
        if pdu.pduType == dis.TRANSMITTER_TYPE:
            keyed[name(pdu.radioReferenceID)] = pdu.transmitState == 2
            assert pdu.frequency in (30_000_000, 30_525_000)
            assert math.dist(xyz(pdu.antennaLocation), place_of(pdu.radioReferenceID, time_ns)) < 5
        else:
            assert keyed[name(pdu.entityID)]
            assert (pdu.encodingScheme, pdu.sampleRate, pdu.samples, len(pdu.data)) == (1, 8000, 320, 320)


def test_opendis_reads_a_radars_beam():
    (system,) = decoded(dis.EMISSION_TYPE)[0][1].systems
    (beam,) = system.beamRecords
    assert 9e9 < beam.fundamentalParameterData.frequency < 10e9
    assert beam.fundamentalParameterData.pulseRepetitionFrequency == 3000


def test_tshark_reads_every_kind_of_pdu_in_every_version(tmp_path):
    needs.program("tshark")
    versions = [5, 6, 7]
    with CaptureWriter(tmp_path / "battle.pcap") as writer:
        for version in versions:
            for time_ns, pdu in battle(160, 8, mix="combined", action=1, nets=1, version=version, exercise=4):
                writer.write(time_ns, pdu)
    expected = {
        "1": ("dis.vp.artic_param_type", "4107,4429"),
        "2": ("dis.fuse", "1000"),
        "3": ("dis.detonation.result", "3"),
        "23": ("dis.em.fund.pulse_width", "1.5"),
        "25": ("dis.radio.frequency", "30000000"),
        "26": ("dis.radio.sample_rate", "8000"),
    }
    fields = ["_ws.malformed", "dis.exer_id", "dis.proto_ver", "dis.pdu_type", *(each for each, _ in expected.values())]
    command = ["tshark", "-r", tmp_path / "battle.pcap", "-Tfields", *(f"-e{each}" for each in fields)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = [dict(zip(fields, line.split("\t"), strict=True)) for line in output.splitlines()]
    assert {(row["_ws.malformed"], row["dis.exer_id"]) for row in rows} == {("", "4")}
    for pdu_type, (field, value) in expected.items():
        right = {int(row["dis.proto_ver"]) for row in rows if row["dis.pdu_type"] == pdu_type and row[field] == value}
        assert right == set(versions), field
