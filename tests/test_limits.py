"""docs/limits.md gives the code's values, and each of its rows has a test that passes the limit."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from gateway.config.model import Lan, Peer

TESTS = Path(__file__).parent
PAGE, METRICS = ((TESTS.parent / "docs" / name).read_text("utf-8") for name in ("limits.md", "metrics.md"))
CELLS = [[cell.strip() for cell in line.split("|")[1:-1]] for line in PAGE.splitlines() if line.startswith("| ")]
STATED = {what: limit for what, limit, *_ in CELLS if what != "What"}
UNITS = {"": 1, " MB": 10**6, " MiB": 2**20}


def code(module: str, *names: str) -> list[float]:
    return [getattr(import_module(f"gateway.{module}"), name) for name in names]


TOO_MUCH = "stories/seat/test_every_site a_peer_that_says_too_much"

# For each row: its numbers, and a file with the beginnings of its tests' names.
ROWS = {
    "Size of a config or an order of battle": (
        code("config.toml_file", "MAX_FILE_BYTES"),
        "config/test_load a_file_that_is_no_config",
    ),
    "Sites that are reported": (code("management.site_reports", "MAX_SITES"), TOO_MUCH),
    "Bytes of reports and questions to a peer": (
        code("management.neighbour", "MOST_BYTES_A_SECOND", "MOST_BURST_BYTES"),
        TOO_MUCH,
    ),
    "Questions from a peer": (code("management.inquiries", "MOST_A_SECOND", "MOST_AT_ONCE"), TOO_MUCH),
    "Points in the console's overlay": (code("console.overlay", "MAX_POINTS"), "cli/test_overlay a_file_that_cannot"),
    "Shots in the ledger": (code("management.shot_ledger", "MAX_SHOTS"), "stories/seat/test_shots the_ledger_keeps"),
    "Talkers on a line, in five seconds": (
        code("replica.usage", "MAX_TALKERS"),
        "stories/seat/test_top talkers_beyond",
    ),
    "LANs": (code("config.model", "MAX_LANS"), "config/test_limits one_block_too_many"),
    "Paths to a peer": (code("config.lines", "MAX_PATHS"), "config/test_paths a_mistake"),
    "Sites in an exercise file": (code("config.exercise", "MAX_SITES"), "config/test_exercise_file a_shape"),
    "TCP callers that have proved no key": (
        code("host.tcp", "MAX_CALLERS", "MAX_FROM_A_HOST"),
        "host/test_tcp callers",
    ),
    "TCP connections of peers": (code("host.tcp", "MAX_PROVEN"), "host/test_tcp proven"),
    "Events kept for a takeover, for each peer": (
        code("replica.messages.handover", "MAX_EVENTS"),
        "stories/redundancy/test_hosts the_oldest",
    ),
    "Peers": (code("config.model", "MAX_PEERS"), "config/test_limits one_block_too_many"),
    "Priorities": (code("config.model", "MAX_PRIORITIES"), "config/test_limits one_block_too_many"),
    "Rules": (code("config.filters", "MAX_RULES"), "config/test_limits one_block_too_many"),
    "Areas": (code("config.filters", "MAX_AREAS", "MAX_CORNERS"), "config/test_limits one_block_too one_item_too"),
    "Items in a list of a rule or of `[interest]`": (
        code("config.filters", "MAX_ITEMS"),
        "config/test_limits one_item_too_many",
    ),
    "Destinations in `send_to`": (code("config.addresses", "MAX_DESTINATIONS"), "config/test_limits one_item_too_many"),
    "Entries in `timeouts`, `map_site` or `map_type`": (
        [*{*code("config.model", "MAX_TIMEOUTS"), *code("config.dialect_keys", "MAX_MAPPINGS")}],
        "config/test_limits one_item_too_many",
    ),
    "Types, forces and scattered ids in an order of battle": (
        code("config.order_of_battle", "MAX_SCATTERED"),
        "config/test_selectors one_scattered_pattern",
    ),
    "Units in an order of battle": (
        code("config.order_of_battle", "MAX_UNITS", "MAX_ECHELONS"),
        "config/test_limits one_unit_too_many",
    ),
    "Size of a SIMNET type table": (
        code("translation.simnet.type_table", "MAX_FILE_BYTES"),
        "config/test_limits a_type_table",
    ),
    "Entities, local and remote together": (
        code("world.table", "MAX_ENTITIES", "DESCRIPTOR_BYTES"),
        "lan/test_intake a_full_table_is_shown",
        "stories/operation/test_limits a_peers_entities_that_find_the_table_full",
    ),
    "A peer's entities that wait for room": (
        code("replica.state.receiver", "MAX_BYTES"),
        "stories/operation/test_limits a_refused_entity_waits",
    ),
    "Status heartbeats of a LAN": (
        code("lan.status_reports", "MAX_SUBJECTS", "MAX_CONTENT_BYTES", "MAX_SIBLINGS"),
        "lan/test_intake heartbeats_beyond_the_limit",
        "stories/operation/test_limits a_lans_heartbeats_beyond",
    ),
    "Status heartbeats from a peer": (
        code("replica.messages.remote_heartbeats", "MAX_SUBJECTS", "MAX_SUBJECT_BYTES"),
        "stories/operation/test_limits a_peers_heartbeats_beyond",
    ),
    "Units, filed and reported": (
        [most - 1 for most in code("interest.aggregation.units", "MAX_UNITS")],
        "stories/operation/test_limits units_beyond",
    ),
    "Cells of aggregates, for each peer": (
        code("interest.aggregation.summary", "MAX_GROUPS"),
        "stories/operation/test_limits entities_that_find_no_room_for_a_group",
    ),
    "Stand-ins, for each peer": (
        code("interest.aggregation.stand_ins", "MAX_STAND_INS"),
        "stories/relevance/test_stand_ins members_beyond_the_limit",
    ),
    "Units above the groups of a peer": (
        code("interest.aggregation.hierarchy", "MAX_SUPERIORS"),
        "stories/relevance/test_stand_ins units_beyond_the_limit",
    ),
    "Focuses of a site; entities in focus for one peer": (
        code("interest.focus", "MAX_FOCUSES", "MAX_FOCUSED"),
        "stories/relevance/test_stand_ins a_focus_cannot_override a_focus_on_a_marking",
    ),
    "PDUs a second from one simulator": ([Lan.model_fields["flood_limit"].default], "lan/test_intake a_flood_costs"),
    "Size of a message": (
        code("base.batch", "MAX_DATAGRAM_BYTES"),
        "stories/operation/test_limits a_message_that_no_datagram",
    ),
    "Messages from a peer in one pass": (
        code("replica.inbound", "MAX_BURST_BYTES"),
        "stories/operation/test_limits messages_beyond",
    ),
    "Decompressed bytes from a peer in one pass": (
        code("replica.inbound", "MAX_INFLATED_BYTES"),
        "stories/operation/test_limits a_stream_that_inflates",
    ),
    "Decompression window": (
        [2**bits for bits in code("replica.messages.records", "WINDOW_LOG")],
        "stories/operation/test_limits a_stream_that_asks_for_a_larger_window",
    ),
    "Decoded state that a peer has not yet settled": (
        code("replica.coding.codec", "MAX_PENDING_BYTES"),
        "replica/coding/test_ends a_peer_that_never_moves_its_horizon",
    ),
    "Channels read in a peer's `exact` datagrams": (
        code("site.exact_port", "MAX_CHANNELS"),
        "stories/operation/test_limits exact_datagrams_on_too_many_channels",
    ),
    "Events": ([Peer.model_fields["queue_bytes"].default], "stories/lines/test_outages a_full_queue shots_expire"),
    "Types ranked high; Transmitters and Designators; other bulk": (
        [],
        "stories/operation/test_limits bulk_beyond",
        "stories/lines/test_outages bulk_waits",
    ),
    "Exact datagrams": ([], "stories/exact/test_exact at_the_age_limit at_the_size_limit"),
    "Voice": (
        code("replica.messages.voice", "MAX_WAITING") + code("replica.messages.talks", "MAX_TALKS"),
        "stories/operation/test_limits speakers_beyond speech_beyond",
    ),
    "Transmissions being recoded": (
        code("replica.messages.talks", "MAX_ENCODERS"),
        "stories/messages/test_speech talkers_beyond_the_encoders",
    ),
    "Transmissions being decoded": (
        code("replica.messages.playout", "MAX_DECODERS"),
        "stories/messages/test_speech talkers_beyond_the_decoders",
    ),
    "Voice received": (
        code("replica.messages.playout", "MAX_HELD", "MAX_TALKS"),
        "replica/messages/test_playout what_is_held_is_bounded",
    ),
    "Sent and unacknowledged": (code("link.streams", "WINDOW_BYTES"), "link/test_streams a_hole_stops_the_sender"),
    "Messages waiting for a LAN": (code("lan.sender", "MAX_QUEUE_BYTES"), "lan/test_output messages_beyond"),
    "Datagrams waiting for a LAN's interface": (
        [
            *code("host.lan.send_queue", "MAX_BACKLOG_BYTES"),
            *(ns / 1e9 for ns in code("host.lan.send_queue", "MAX_BACKLOG_NS")),
        ],
        "host/lan/test_interfaces a_backlog_past_its_limit",
    ),
    "Handshake datagrams a second": (
        code("link.demultiplexer", "PER_ADDRESS", "PER_HOST", "IN_ALL"),
        "link/test_strangers openings_beyond",
    ),
    "Handshakes under way": (code("link.demultiplexer", "MAX_CALLERS"), "link/test_strangers a_crowd_of_callers_holds"),
    "Connections for metrics": (
        code("host.admin.accepting", "MAX_CONNECTIONS") + code("host.admin.web", "MAX_SECONDS"),
        "host/admin/test_web idle_callers a_caller_that_never_finishes",
    ),
    "Size of an HTTP request": (code("host.admin.web", "MAX_REQUEST_BYTES"), "host/admin/test_web each_request"),
    "Vehicles, on each side": (
        code("translation.simnet.vehicle_table", "MAX_VEHICLES"),
        "translation/test_dis_to_simnet a_full_table_refuses",
    ),
    "Delayed detonations": (
        code("translation.simnet.message_bridge", "MAX_DELAYED"),
        "translation/test_message_bridge indirect_fire_that_would",
    ),
    "Recording that waits for the disk": (
        [code("host.recorder", "MAX_CHUNKS")[0] * code("host.recorder", "CHUNK_BYTES")[0]],
        "host/test_recorder a_disk_that_hangs",
    ),
    "Lines of log": (code("host.logs", "LINES_PER_SECOND", "BURST_LINES"), "host/test_logs a_torrent"),
    "SIMNET or DIS types reported as missing": (
        code("translation.simnet.type_table", "MAX_REPORTED"),
        "translation/test_type_table only_so_many_strangers",
    ),
    "Simulators on a LAN": (code("lan.simulators", "MAX_SIMULATORS"), "stories/operation/test_limits more_simulators"),
    "Radios' frequencies": (code("interest.parties", "MAX_RADIOS"), "stories/operation/test_limits tables_that_forget"),
    "Radios known to carry data or voice, for each peer": (
        code("replica.messages.queues", "MAX_RADIOS"),
        "stories/operation/test_limits tables_that_forget",
    ),
    "Minefields, objects and denied entities that rules remember; munitions' shooters": (
        code("interest.parties", "MAX_THINGS", "MAX_LAUNCHES"),
        "stories/operation/test_limits tables_that_forget",
    ),
    "Stops that wait for their time": (
        code("lan.receiver", "MAX_WAITING"),
        "stories/suppression/test_pauses a_stop_for_later",
    ),
    "Fires that crossed, for each peer": (
        code("interest.event_relevance", "MAX_SHOTS"),
        "stories/operation/test_limits tables_that_forget",
    ),
    "SIMNET event ids": (
        code("translation.simnet.context", "MAX_LINKS"),
        "translation/test_message_bridge old_event_links",
    ),
    "SIMNET requests heard": (
        code("translation.simnet.transactions", "MAX_REMEMBERED"),
        "translation/test_message_bridge the_oldest_request",
    ),
    "SIMNET requests that await a response": (
        code("translation.simnet.transactions", "MAX_OPEN", "MAX_OPEN"),
        "translation/test_message_bridge transaction_ids_wrap",
    ),
}


def numbers(text: str) -> list[int]:
    return [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in re.findall(r"(\d[\d,]*)( Mi?B)?", text)]


def test_the_stated_limits_are_the_codes():
    assert {what: numbers(limit) for what, limit in STATED.items()} == {what: row[0] for what, row in ROWS.items()}


def test_each_limit_has_its_tests():
    for file, *beginnings in (each.split() for _, *tests in ROWS.values() for each in tests):
        source = (TESTS / f"{file}.py").read_text("utf-8")
        assert [each for each in beginnings if f"def test_{each}" not in source] == [], file


@pytest.mark.parametrize("pattern", [r"`((?:lan|peer|wan|units|config)_\w+)[`{]", r'\{\w+="(\w+)"\}'])
def test_the_metrics_and_labels_that_show_them_exist(pattern):
    names = re.findall(pattern, PAGE)
    assert names and [name for name in names if not re.search(rf"\b(longhaul_)?{name}\b", METRICS)] == []
