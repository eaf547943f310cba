"""The names of the DIS PDU types, by number."""

NAMES = """other entity_state fire detonation collision service_request resupply_offer resupply_received resupply_cancel
repair_complete repair_response create_entity remove_entity start_resume stop_freeze acknowledge action_request
action_response data_query set_data data event_report comment emission designator transmitter signal receiver iff
underwater_acoustic supplemental_emission intercom_signal intercom_control aggregate_state is_group_of
transfer_ownership is_part_of minefield_state minefield_query minefield_data minefield_response_nack
environmental_process gridded_data point_object_state linear_object_state areal_object_state tspi appearance
articulated_parts le_fire le_detonation create_entity_r remove_entity_r start_resume_r stop_freeze_r acknowledge_r
action_request_r action_response_r data_query_r set_data_r data_r event_report_r comment_r record_r set_record_r
record_query_r collision_elastic entity_state_update directed_energy_fire entity_damage_status
information_operations_action information_operations_report attribute""".split()  # noqa: SIM905 (73 names)


def name_of(pdu_type: int) -> str:
    return NAMES[pdu_type].replace("_", " ") if 0 <= pdu_type < len(NAMES) else f"type {pdu_type}"
