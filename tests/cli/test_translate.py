"""`translate` and `dump`, from file to file."""

import json
import random
import subprocess
from struct import pack

import pytest
from opendis.PduFactory import createPdu
from pytest import approx

from gateway.wire.capture import CaptureWriter, read_datagrams, read_frames
from tests.cli.in_process import longhaul, refuses, succeeds
from tests.support import needs
from tests.support import simnet_frames as frames
from tests.support.bridge_rig import detonation, dis_fire, dis_pdu, entity_state, on_equator, scrambled
from tests.support.draft_pdus import EVERY_KIND
from tests.support.simnet_frames import appearance, datagram, ident, request

START_NS = 1_700_000_000 * 10**9
PLACED = "--origin 0,0,0 --projection tangent"
HIT = request(frames.impact(), (1, 1), (2, 1), 5)
BATTLE = [
    datagram(appearance(turret=90, marking=b"A11\x1b[2J")) + datagram(appearance((2, 1, 1), force=2)),
    datagram(frames.fire()),
    HIT,
    HIT,
    datagram(frames.pdu(5, bytes(8)), protocol=2),
    datagram(frames.radiate([(2, 1, 1)])),
    datagram(frames.resupply(11, [(frames.FUEL, 10)])),
    datagram(frames.pdu(10, ident((1, 1, 1)), pack(">H", 8), ident((2, 1, 1)))),
    request(frames.deactivate(), (1, 3), (1, 1), 6),
    datagram(appearance())[:100],
    datagram(frames.indirect_fire([2000])),
]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(payloads, frame=None, step_ms=100):
    with CaptureWriter("in.pcap") as writer:
        for index, payload in enumerate(payloads):
            time_ns = START_NS + index * step_ms * 10**6
            writer.write_frame(time_ns, frame(payload)) if frame else writer.write(time_ns, payload)


def dumped(path):
    return [json.loads(line) for line in succeeds(f"dump {path} --json").splitlines()]


@pytest.mark.parametrize("frame", [frames.ethernet, frames.snap, None], ids=["ethernet", "snap", "udp"])
def test_simnet_in_any_framing_becomes_dis_on_the_same_clock_with_an_account_of_the_rest(frame):
    record(BATTLE, frame)
    result = longhaul(f"translate in.pcap out.pcap --to dis7 {PLACED}")
    assert [(each["pdu"], round(each["time"] - START_NS / 1e9, 3)) for each in dumped("out.pcap")] == [
        ("entity_state", 0), ("entity_state", 0), ("fire", 0.1), ("detonation", 0.2), ("emission", 0.5),
        ("service_request", 0.6), ("collision", 0.7), ("remove_entity", 0.8), ("entity_state", 0.8), ("detonation", 3),
    ]  # fmt: skip
    for words in (
        "11 of SIMNET",
        "translated: 9 of 11",
        "1  SIMNET status response: no counterpart",
        "association: cut short",
    ):
        assert words in result.out


def test_opendis_reads_the_dis_that_we_make():
    record(BATTLE, frames.ethernet)
    succeeds(f"translate in.pcap out.pcap --to dis7 {PLACED}")
    tank, _, fire, hit, _, service, collision, *_ = (createPdu(each.payload) for each in read_datagrams("out.pcap"))
    assert (tank.entityType.country, tank.entityType.category, tank.forceId) == (225, 1, 1)
    assert (tank.entityLocation.x, tank.entityLocation.y, tank.entityLocation.z) == approx(on_equator(1000, 2000, 11.2))
    assert (fire.range, fire.descriptor.warhead, hit.detonationResult, hit.targetEntityID.siteID) == (995, 5000, 1, 2)
    assert fire.eventID.eventNumber == hit.eventID.eventNumber == 7
    assert (service.serviceTypeRequested, collision.collidingEntityID.siteID) == (1, 2)


@pytest.mark.parametrize("version", [5, 7])
def test_wireshark_reads_the_dis_that_we_make(version):
    record(BATTLE, frames.ethernet)
    succeeds(f"translate in.pcap out.pcap --to dis{version} {PLACED}")
    wanted = ["dis.proto_ver", "dis.pdu_type", "dis.vp.artic_param_type", "dis.em.fund.frequency", "_ws.malformed"]
    command = [needs.program("tshark"), "-n", "-r", "out.pcap", "-T", "fields", *(f"-e{name}" for name in wanted)]
    rows = [
        line.split("\t")
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    ]
    assert [(int(row[0]), int(row[1]), row[4]) for row in rows] == [
        (version, kind, "") for kind in (1, 1, 2, 3, 23, 5, 4, 12, 1, 3)
    ]
    assert (rows[0][2], float(rows[4][3])) == ("4107,4429", approx(9.5e9))


@pytest.mark.parametrize(("framing", "frame"), [("ethernet", frames.ethernet), ("snap", frames.snap)])
def test_simnet_is_written_in_the_framing_asked_for(framing, frame):
    record([HIT])
    succeeds(f"translate in.pcap out.pcap --to simnet --framing {framing}")
    ((_, _, written),) = read_frames("out.pcap")
    assert written[:6] + written[12:] == frame(HIT)[:6] + frame(HIT)[12:]


def test_a_dis_recording_gets_heartbeats_between_its_reports_and_a_hit_is_not_retried():
    record([entity_state(), detonation(), entity_state(seconds=11)], step_ms=5600)
    succeeds(f"translate in.pcap out.pcap --to simnet {PLACED}")
    seen = [(each["pdu"], round(each["time"] - START_NS / 1e9, 1)) for each in dumped("out.pcap")]
    assert seen == [
        *(("vehicle_appearance", each) for each in (0, 5.5)),
        ("impact", 5.6),
        *(("vehicle_appearance", each) for each in (10.5, 11.2)),
    ]


def test_a_capture_of_mixed_dialects_comes_out_in_one_and_in_order():
    record([datagram(frames.indirect_fire([250])), *[entity_state()] * 4, EVERY_KIND[2]])
    succeeds(f"translate in.pcap out.pcap --to dis6 {PLACED}")
    assert [(each["pdu"], each["fields"]["version"]) for each in dumped("out.pcap")] == [
        (name, 6) for name in (*["entity_state"] * 2, "detonation", *["entity_state"] * 2, "fire")
    ]


def test_the_1991_draft_reaches_simnet_and_comes_back():
    record(EVERY_KIND.values(), step_ms=1)
    account = succeeds(f"translate in.pcap simnet.pcap --to simnet {PLACED}")
    succeeds(f"translate simnet.pcap back.pcap --to dis1991 {PLACED}")
    assert "13 of 1991 draft" in account
    assert "update threshold request: no counterpart" in account
    vehicle, back = dumped("simnet.pcap")[0]["fields"], dumped("back.pcap")[0]
    assert (vehicle["other_guise"], *vehicle["location"]) == ("1.2.1.1.1.0.12", *map(approx, (1000, 2000, 10)))
    assert (back["dialect"], back["fields"]["type"]) == ("dis1991", "1.1.168.1.1.1.0")


@pytest.mark.parametrize("to", ["simnet", "dis1991", "dis6"])
@pytest.mark.parametrize(
    "source", [entity_state((1, 2, 3)), datagram(appearance((1, 2, 3))), EVERY_KIND[1]], ids=["dis", "simnet", "draft"]
)
def test_ids_are_remapped_between_any_two_dialects(source, to):
    record([source])
    succeeds(f"translate in.pcap out.pcap --to {to} {PLACED} --map-site 1=50 --map-exercise 1=9")
    (fields,) = (each["fields"] for each in dumped("out.pcap"))
    assert (fields["exercise"], fields.get("entity") or fields["vehicle"]) == (9, "50:2:3")


def test_a_southern_origin_an_extent_and_a_type_table_of_ones_own_are_taken(tmp_path):
    record([datagram(appearance()), datagram(appearance((1, 1, 2), location=(9000, 0, 0)))])
    shipped = succeeds("translate --show-types")
    (tmp_path / "ours.csv").write_text(shipped.replace("1.1.225.1.1.1,", "1.1.225.1.1.3,"))
    succeeds("translate in.pcap dis.pcap --to dis7 --origin -37,145,150 --types ours.csv")
    account = succeeds("translate dis.pcap back.pcap --to simnet --origin -37,145,150 --extent -100,-100,5000,5000")
    assert dumped("dis.pcap")[0]["fields"]["type"] == "1.1.225.1.1.3.0"
    assert [each["fields"]["location"] for each in dumped("back.pcap")] == [approx([1000, 2000, 10], abs=0.01)]
    assert "1  DIS entity state: outside the terrain" in account


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "like --origin"),
        ("--origin 37N,85W,0", "is not a place"),
        ("--origin nan,0,0", "is not a place"),
        ("--origin 137,8,0", "latitude within 90"),
        (f"{PLACED} --extent 1,2", "is not an area"),
        (f"{PLACED} --types none.csv", "none.csv: cannot read"),
        (f"{PLACED} --timeout 12", "--timeout"),
        (f"{PLACED} --map-site 1", "is not OLD=NEW"),
        (f"{PLACED} --map-site 1=2 --map-site 1=3", "only once"),
        (f"{PLACED} --map-exercise 1=256", "from 0 to 255"),
        (f"{PLACED} --map-type 1.1.*=1.2", "is a pattern"),
        (f"{PLACED} --port 9", "found no SIMNET or DIS"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_the_old_output(tmp_path, options, words):
    record(BATTLE)
    (tmp_path / "out.pcap").write_text("precious")
    assert words in refuses(f"translate in.pcap out.pcap --to dis7 {options}")
    assert (tmp_path / "out.pcap").read_text() == "precious"


def test_the_input_is_never_overwritten():
    record(BATTLE)
    assert "would overwrite" in refuses("translate in.pcap ./in.pcap --to simnet")


def test_dump_prints_one_harmless_line_for_each_pdu_of_any_dialect():
    record([*BATTLE, EVERY_KIND[9], entity_state(euler=(float("nan"), 0, 0)), dis_pdu(26, 4, b"voice")])
    lines = succeeds("dump in.pcap").splitlines()
    assert len(lines) == len(dumped("in.pcap")) == 15
    assert all(line.isprintable() for line in lines)
    assert lines[3].startswith("1700000000.200000 simnet impact request originator=1:1 respondent=2:1 transaction=5 ")
    assert "attacker=1:1:1 event=7 projectile=2.4.11.8.1.1.1" in lines[3]
    assert "MALFORMED" in lines[10]
    assert lines[12].endswith("dis1991 resupply_cancel version=1 exercise=1 receiver=1:2:3 supplier=4:5:6")
    assert "NaN" not in succeeds("dump in.pcap --json")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("to", ["simnet", "dis1991", "dis4"])
def test_no_scrambled_capture_stops_either_verb(to):
    chance, clean = random.Random(6), [BATTLE, list(EVERY_KIND.values()), [entity_state(), dis_fire(), detonation()]]
    record([each for group in clean for each in (*group, *(scrambled(one, chance, 0) for one in group * 4))], step_ms=1)
    assert "Not translated" in succeeds(f"translate in.pcap out.pcap --to {to} {PLACED} --map-site 1=2")
    assert len(dumped("in.pcap")) >= 5 * sum(map(len, clean)) > len(dumped("out.pcap")) / 2
