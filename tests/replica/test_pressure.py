from gateway.base.clock import SECOND
from gateway.replica.coding.state import SCALES, THRIFTY_SCALE
from gateway.replica.picture.pressure import Pressure

PACKET_S = 0.05


def scale_after(seconds: int, backlog_packets: float) -> int:
    """On a full line, with the same backlog after every packet."""
    pressure = Pressure(0.02, 0.1, 0)
    for packet in range(round(seconds / PACKET_S)):
        pressure.update(round(packet * PACKET_S * SECOND), backlog_packets * PACKET_S, 0.0, PACKET_S)
    return pressure.scales.location


def test_under_a_packet_of_backlog_widens_fine_steps_but_not_thrifty_ones():
    assert scale_after(30, 0.9) in (THRIFTY_SCALE - 1, THRIFTY_SCALE)


def test_a_long_backlog_goes_on_widening_the_steps():
    assert scale_after(3, 20) > THRIFTY_SCALE + 12


def test_the_widest_scales_fit_a_frame_header():
    pressure = Pressure(0.02, 0.1, 0)
    for second in range(60):
        pressure.update(second * SECOND, 10.0, 0.0, PACKET_S)
    assert pressure.is_at_most
    assert max(pressure.scales.location, pressure.scales.angle) < SCALES
