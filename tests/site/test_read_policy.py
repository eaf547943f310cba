"""When a site lets its driver leave a busy LAN's state unread for a while."""

from gateway.site.read_policy import READ_INTERVAL_NS
from tests.support.exercise import two_sites
from tests.support.loads import speech


def test_speech_ends_the_patience_until_it_is_over():
    exercise = two_sites()
    site = exercise.near.node.site
    assert site.coalescing_ns > READ_INTERVAL_NS
    exercise.near.play(speech(1, seconds=1))
    exercise.run(seconds=1)
    assert site.coalescing_ns == 0
    exercise.run(seconds=3)
    assert site.coalescing_ns > READ_INTERVAL_NS


def test_what_is_bound_for_another_lan_does_not_wait():
    assert two_sites(near_lan=[{"name": "one"}, {"name": "two"}]).near.node.site.coalescing_ns == 0
