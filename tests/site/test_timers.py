from gateway.base.clock import NEVER
from gateway.base.timers import Timer, Timers
from tests.support import pdus
from tests.support.exercise import two_sites


def test_the_earliest_time_that_any_port_asks_for_stands():
    timers = Timers()
    for timer, at_ns in (Timer.LINK, 9), (Timer.PEER_LOST, 5), (Timer.PEER_LOST, 7), (Timer.LAN_OUTPUT, 3):
        timers.set(timer, at_ns)
    assert (timers.earliest, timers.deadline_ns, timers.full_pass_ns) == (Timer.LAN_OUTPUT, 3, 5)


def test_a_site_can_say_why_it_will_wake():
    exercise = two_sites()
    exercise.near.send(pdus.tank(1))
    exercise.run(seconds=1)
    near, far = (place.node.site.timers for place in (exercise.near, exercise.far))
    assert max(near.due_ns(Timer.LAN_TIMEOUTS), near.due_ns(Timer.LINK), far.due_ns(Timer.PEER_LOST)) < NEVER
    assert near.due_ns(Timer.FLUSH) == near.due_ns(Timer.INPUT) == NEVER
