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


CONNECTIONS = code("host.admin.accepting", "MAX_CONNECTIONS")
TOO_MUCH = "stories/seat/test_every_site a_peer_that_says_too_much"

# For each row: its numbers, and a file with the beginnings of its tests' names.
ROWS = {
    "Size of a config or an order of battle": (
        code("config.toml_file", "MAX_FILE_BYTES"),
        "config/test_load a_file_that_is_no_config",
    ),
    "LANs": (code("config.model", "MAX_LANS"), "config/test_limits one_block_too_many"),
    "Peers": (code("config.model", "MAX_PEERS"), "config/test_limits one_block_too_many"),
    "Paths to a peer": (code("config.lines", "MAX_PATHS"), "config/test_paths a_mistake"),
    "Sites in an exercise file": (code("config.exercise", "MAX_SITES"), "config/test_exercise_file a_shape"),
    "Priorities": (code("config.model", "MAX_PRIORITIES"), "config/test_limits one_block_too_many"),
    "Rules": (code("config.filters", "MAX_RULES"), "config/test_limits one_block_too_many"),
    "Areas": (code("config.filters", "MAX_AREAS", "MAX_CORNERS"), "config/test_limits one_block_too one_item_too"),
    "Items in a list of a rule, of `[interest]` or of `derive_motion`": (
        code("config.filters", "MAX_ITEMS"),
        "config/test_limits one_item_too_many",
    ),
    "Destinations in `send_to`": (code("config.addresses", "MAX_DESTINATIONS"), "config/test_limits one_item_too_many"),
    "Entries in `timeouts`, `map_site` or `map_type`": (
        [*{*code("config.model", "MAX_TIMEOUTS"), *code("config.dialect_keys", "MAX_MAPPINGS")}],
        "config/test_limits one_item_too_many",
    ),
    "Units in an order of battle": (
        code("config.order_of_battle", "MAX_UNITS", "MAX_ECHELONS"),
        "config/test_limits one_unit_too_many",
    ),
    "Types, forces and id patterns such as `*:3:*` in an order of battle": (
        code("config.order_of_battle", "MAX_SCATTERED"),
        "config/test_selectors one_scattered_pattern",
    ),
    "Markings in an order of battle that are alike up to their first wildcard": (
        code("config.order_of_battle", "MAX_ALIKE"),
        "interest/aggregation/test_order_of_battle a_mistake_in_the_file",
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
    "Status reports whose heartbeats are suppressed, on each LAN": (
        code("lan.status_reports", "MAX_SUBJECTS", "MAX_CONTENT_BYTES", "MAX_SIBLINGS"),
        "lan/test_intake heartbeats_beyond_the_limit",
        "stories/operation/test_limits a_lans_heartbeats_beyond",
    ),
    "Status reports that are repeated on behalf of each peer": (
        code("replica.messages.remote_heartbeats", "MAX_SUBJECTS", "MAX_SUBJECT_BYTES"),
        "stories/operation/test_limits a_peers_heartbeats_beyond",
    ),
    "Units, from the order of battle and from simulators": (
        [most - 1 for most in code("interest.aggregation.units", "MAX_UNITS")],
        "stories/operation/test_limits units_beyond",
    ),
    "Map cells by which entities are grouped into aggregates, for each peer": (
        code("interest.aggregation.summary", "MAX_GROUPS"),
        "stories/operation/test_limits entities_that_find_no_room_for_a_group",
    ),
    "Stand-ins, for each peer": (
        code("interest.aggregation.stand_ins", "MAX_STAND_INS"),
        "stories/relevance/test_stand_ins members_beyond_the_limit",
    ),
    "Zones, or cells that hold viewers, which a hub passes on to one peer": (
        code("interest.zone_merger", "MAX_PASSED_ZONES"),
        "interest/test_zone_merger the_zones_of_two_hundred_sites",
    ),
    "Uses of `focus` at one site; entities in focus for one peer": (
        code("interest.focus", "MAX_FOCUSES", "MAX_FOCUSED"),
        "stories/relevance/test_stand_ins a_focus_cannot_override a_focus_on_a_marking",
    ),
    "A site's interest, as it crosses a link": (
        code("interest.subscription", "MAX_SUBSCRIPTION_BYTES", "MAX_MEMBERS"),
        "interest/test_subscription a_statement_that_is_too_long",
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
    "Entity state that is kept to decode a peer's later updates": (
        code("replica.coding.codec", "MAX_PENDING_BYTES"),
        "replica/coding/test_ends a_peer_that_never_moves_its_horizon",
    ),
    "Entities whose last `exact` state is kept, to code the next against": (
        code("replica.messages.run_coder", "SLOTS"),
        "replica/messages/test_run_coder more_entities_than_there_are_slots",
    ),
    "Datagrams that a LAN gathers for an `exact` bundle": (
        code("host.lan.gatherer", "MOST_DATAGRAMS", "MOST_BYTES"),
        "host/test_pump what_the_gatherer_has_no_room_for",
    ),
    "Channels read in a peer's `exact` datagrams": (
        code("site.exact_port", "MAX_CHANNELS"),
        "stories/operation/test_limits exact_datagrams_on_too_many_channels",
    ),
    "Events": ([Peer.model_fields["queue_bytes"].default], "stories/lines/test_outages a_full_queue shots_expire"),
    "Each of three queues: PDU types ranked high; Transmitters and Designators; other bulk": (
        [],
        "stories/operation/test_limits bulk_beyond",
        "stories/lines/test_outages bulk_waits",
    ),
    "Exact datagrams": ([], "stories/exact/test_exact at_the_age_limit at_the_size_limit"),
    "Speech waiting to be sent": (
        code("replica.messages.voice", "MAX_WAITING") + code("replica.messages.talks", "MAX_TALKS"),
        "stories/operation/test_limits speakers_beyond speech_beyond",
    ),
    "Transmissions being recoded": (
        code("replica.messages.talks", "MAX_ENCODERS"),
        "stories/messages/test_speech talkers_beyond_the_encoders",
    ),
    "Packets for one Signal": (
        code("replica.messages.voice_frames", "MAX_PIECES"),
        "stories/messages/test_speech a_signal_of_too_many_packets",
    ),
    "Transmissions being decoded": (
        code("replica.messages.playout", "MAX_DECODERS"),
        "stories/messages/test_speech talkers_beyond_the_decoders",
    ),
    "Speech waiting to be played": (
        code("replica.messages.playout", "MAX_HELD", "MAX_TALKS"),
        "replica/messages/test_playout what_is_held_is_bounded",
    ),
    "Messages sent and not yet acknowledged": (
        code("link.streams", "WINDOW_BYTES"),
        "link/test_streams a_hole_stops_the_sender",
    ),
    "Bytes waiting on a TCP path": (code("host.tcp", "MAX_UNSENT_BYTES"), "host/test_tcp a_connection_that_is_behind"),
    "Messages waiting for a LAN": (code("lan.sender", "MAX_QUEUE_BYTES"), "lan/test_output messages_beyond"),
    "Datagrams waiting for a LAN's interface": (
        [
            *code("host.lan.send_queue", "MAX_BACKLOG_BYTES"),
            *(ns / 1e9 for ns in code("host.lan.send_queue", "MAX_BACKLOG_NS")),
        ],
        "host/lan/test_interfaces a_backlog_past_its_limit",
    ),
    "Sites that are reported": (code("management.site_reports", "MAX_SITES"), TOO_MUCH),
    "Links and problems in one report": (
        code("management.site_reports", "MAX_LINKS", "MAX_PROBLEMS"),
        "stories/seat/test_limits a_report_with_too_many",
    ),
    "Bytes of reports, receipts and questions to a peer": (
        code("management.neighbour", "MOST_BYTES_A_SECOND", "MOST_BURST_BYTES"),
        TOO_MUCH,
    ),
    "Questions from a peer": (code("management.inquiries", "MOST_A_SECOND", "MOST_AT_ONCE"), TOO_MUCH),
    "Questions that wait for answers": (
        [times * code("management.inquiries", "MAX_OPEN")[0] for times in (1, 2)],
        "stories/seat/test_limits open_questions_beyond",
    ),
    "Sites that answer one question": (
        code("management.inquiries", "MAX_FINDINGS"),
        "stories/seat/test_limits findings_beyond",
    ),
    "Size of a peer's answer": (
        code("management.messages", "MAX_RECORD_BYTES"),
        "stories/seat/test_limits an_answer_too_long",
    ),
    "Sites at which one shot's fate is kept": (
        code("management.shot_ledger", "MAX_ROUTES"),
        "stories/seat/test_limits fates_of_one_shot_beyond",
    ),
    "Fates that wait to go to a peer in receipts": (
        code("management.shot_ledger", "MAX_OWED"),
        "stories/seat/test_limits receipts_beyond",
    ),
    "Handshake datagrams a second": (
        code("link.demultiplexer", "PER_ADDRESS", "PER_HOST", "IN_ALL"),
        "link/test_strangers openings_beyond",
    ),
    "Handshakes under way": (code("link.demultiplexer", "MAX_CALLERS"), "link/test_strangers a_crowd_of_callers_holds"),
    "TCP callers that have proved no key": (
        code("host.tcp", "MAX_CALLERS", "MAX_FROM_A_HOST"),
        "host/test_tcp callers",
    ),
    "TCP connections of peers": (code("host.tcp", "MAX_PROVEN"), "host/test_tcp proven"),
    "Spare UDP ports, for paths with their own `interface` or `source` and for redialling": (
        code("host.wan", "MAX_SPARE_PORTS"),
        "host/test_spare_ports one_port_too_many a_stranger",
    ),
    "Size of a datagram over TCP": (
        code("host.tcp", "MAX_DATAGRAM_BYTES"),
        "host/test_tcp datagrams_come_whole what_is_no_gateway",
    ),
    "Connections for metrics; for the console": (
        [*CONNECTIONS, *code("host.admin.web", "MAX_SECONDS"), *CONNECTIONS, *code("console.server", "MAX_SECONDS")],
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
    "Answers to one Status Query": (
        code("translation.simnet.message_bridge", "MAX_ANSWERS"),
        "translation/test_meanings answers_to_a_status_query",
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
    "The console's overlay": (
        code("console.overlay", "MAX_BYTES", "MAX_POINTS"),
        "cli/test_overlay a_file_that_cannot",
    ),
    "Recordings in one `review`": (
        code("lab.review.recordings", "MAX_RECORDINGS"),
        "lab/test_review too_many_recordings",
    ),
    "Gaps in one recording": (code("lab.review.recordings", "MAX_SPANS"), "lab/test_review too_many_gaps"),
    "Gaps in speech that a `review` lists": (
        code("lab.review.speech", "MAX_GAPS"),
        "lab/test_review gaps_in_speech_beyond",
    ),
    "Shots whose arrival a `review` awaits": (code("lab.review.shots", "MAX_PENDING"), "lab/test_review shots_beyond"),
    "A line of another logger's text file": (
        code("wire.capture.loggers", "MAX_LINE_CHARACTERS"),
        "wire/test_loggers a_line_beyond",
    ),
    "Simulators on a LAN": (code("lan.simulators", "MAX_SIMULATORS"), "stories/operation/test_limits more_simulators"),
    "Radios' frequencies": (code("interest.parties", "MAX_RADIOS"), "stories/operation/test_limits tables_that_forget"),
    "Radios known to carry data or voice, for each peer": (
        code("replica.messages.queues", "MAX_RADIOS"),
        "stories/operation/test_limits tables_that_forget",
    ),
    "Minefields, objects and denied entities that rules remember; munitions' shooters; simulators": (
        code("interest.parties", "MAX_THINGS", "MAX_LAUNCHES") + code("interest.rules", "MAX_SIMULATORS"),
        "stories/operation/test_limits what_rules_remember",
    ),
    "Shots that `shots` can list": (
        code("management.shot_ledger", "MAX_SHOTS"),
        "stories/seat/test_shots the_ledger_keeps",
    ),
    "Events kept for a standby's takeover, for each peer": (
        code("replica.messages.handover", "MAX_EVENTS"),
        "stories/redundancy/test_hosts the_oldest",
    ),
    "Talkers that `top` names on a line in five seconds; simulators whose entity state it names": (
        code("replica.usage", "MAX_TALKERS", "MAX_SIMULATORS"),
        "stories/seat/test_top talkers_beyond",
        "stories/seat/test_limits the_state_of_simulators_beyond",
    ),
    "Talkers on a line that are named to another site": (
        code("site.disclosure", "MAX_TALKERS"),
        "stories/seat/test_limits a_peer_is_told_the_names",
    ),
    "Senders of invalid DIS that `top` lists, for each LAN": (
        code("lan.invalid_senders", "MAX_SENDERS"),
        "stories/seat/test_limits only_the_latest_senders",
    ),
    "Radio nets that `status` and the metrics list, for each peer": (
        code("replica.messages.talks", "MAX_NETS"),
        "stories/messages/test_speech nets_beyond",
    ),
    "Aggregates on the console's map": (
        code("site.surroundings", "MAX_AGGREGATES"),
        "stories/seat/test_limits the_consoles_map",
    ),
    "Views that the console keeps, one for each peer": (
        code("console.server", "MAX_VIEWS"),
        "stories/seat/test_limits the_console_asks_again",
    ),
    "Units above a peer's aggregates; aggregates that one unit lists": (
        code("interest.aggregation.hierarchy", "MAX_SUPERIORS", "MOST_CHILDREN"),
        "stories/relevance/test_stand_ins units_beyond_the_limit children_beyond",
    ),
    "Recording that is held back to be put in order of time": (
        code("host.capture_files", "MAX_HELD_BYTES"),
        "host/test_recorder records_beyond",
    ),
    "Start and Stop PDUs that name a later time": (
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
    "SIMNET vehicles whose last Service Request is remembered": (
        code("translation.simnet.context", "MAX_SIMULATORS"),
        "translation/test_message_bridge only_the_latest_service",
    ),
    "SIMNET requests heard": (
        code("translation.simnet.transactions", "MAX_REMEMBERED"),
        "translation/test_message_bridge the_oldest_request",
    ),
    "SIMNET requests that await a response": (
        code("translation.simnet.transactions", "MAX_OPEN", "MAX_OPEN"),
        "translation/test_message_bridge transaction_ids_wrap",
    ),
    "In a `review`: recent datagrams; radios; simulators' stamps; Signals that await their recoded copies": (
        code("lab.review.reviewer", "MAX_REMEMBERED")
        + code("lab.review.speech", "MAX_RADIOS")
        + code("lab.review.clocks", "MAX_SIMULATORS")
        + code("lab.compare.signals", "MAX_AWAITED"),
        "lab/test_review a_review_that_can_remember_little",
    ),
}


def numbers(text: str) -> list[int]:
    return [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in re.findall(r"(\d[\d,]*)( Mi?B)?", text)]


def test_the_stated_limits_are_the_codes():
    assert {what: numbers(limit) for what, limit in STATED.items()} == {what: row[0] for what, row in ROWS.items()}


def test_each_row_has_as_many_cells_as_its_heading():
    for cells in CELLS:
        if cells[0] == "What":
            heading = cells
        assert len(cells) == len(heading) and all(cells), cells


def test_each_limit_has_its_tests():
    for file, *beginnings in (each.split() for _, *tests in ROWS.values() for each in tests):
        source = (TESTS / f"{file}.py").read_text("utf-8")
        assert [each for each in beginnings if f"def test_{each}" not in source] == [], file


@pytest.mark.parametrize("pattern", [r"`((?:lan|peer|wan|units|config)_\w+)[`{]", r'\{\w+="(\w+)"\}'])
def test_the_metrics_and_labels_that_show_them_exist(pattern):
    names = re.findall(pattern, PAGE)
    assert names and [name for name in names if not re.search(rf"\b(longhaul_)?{name}\b", METRICS)] == []
