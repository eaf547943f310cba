"""The exercise of docs/scale.md, in small."""

from gateway.interest import zone_merger
from tests.support.theatre import Theatre


def test_behind_three_hubs_each_site_gets_once_what_it_wants_although_their_zones_are_merged(tmp_path, monkeypatch):
    monkeypatch.setattr(zone_merger, "MAX_PASSED_ZONES", 8)
    theatre = Theatre(tmp_path, sites=6, hubs=3)
    theatre.begin()
    theatre.fight(entities=8, seconds=5)
    theatre.run(5.5)
    for tally in theatre.audit_events(from_s=3), theatre.audit_speech(from_s=3), theatre.audit_entities():
        assert tally.wanted >= 10 and (tally.missing, tally.surplus) == (0, 0)
    assert all(0 < len(place.replicator._interest.outbound.relevance.heard.zones) <= 8 for place in theatre.places)
