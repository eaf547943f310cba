from gateway.base.clock import SECOND
from gateway.replica.coding.state import RATE_DISTORTION_SCALE, SCALES
from gateway.replica.overload import QuantiserControl

PACKET_S = 0.05


def scale_after(seconds: int, backlog_packets: float) -> int:
    """On a full line, with the same backlog after every packet."""
    pressure = QuantiserControl(0.02, 0.1, 0)
    for packet in range(round(seconds / PACKET_S)):
        pressure.update(round(packet * PACKET_S * SECOND), backlog_packets * PACKET_S, 0.0, PACKET_S)
    return pressure.scales.location


def test_under_a_packet_of_backlog_widens_fine_steps_but_not_thrifty_ones():
    assert scale_after(30, 0.9) in (RATE_DISTORTION_SCALE - 1, RATE_DISTORTION_SCALE)


def test_a_long_backlog_goes_on_widening_the_steps():
    assert scale_after(3, 20) > RATE_DISTORTION_SCALE + 12


def test_the_widest_scales_fit_a_frame_header():
    pressure = QuantiserControl(0.02, 0.1, 0)
    for second in range(60):
        pressure.update(second * SECOND, 10.0, 0.0, PACKET_S)
    assert pressure.is_at_most
    assert max(pressure.scales.location, pressure.scales.angle) < SCALES


def level_after_bundles(pressure: QuantiserControl, start_s: int) -> int:
    """Half a minute of a fast line that is a fifth full: every 40 ms, eight packets leave together."""
    for bundle in range(750):
        now_ns = start_s * SECOND + bundle * SECOND // 25
        for left in reversed(range(8)):
            pressure.update(now_ns, left * 0.001, 0.975 if left == 7 else 0.0, 0.001)
    return pressure.level


def test_bundles_of_several_packets_do_not_widen_the_steps_on_a_line_with_room():
    assert level_after_bundles(QuantiserControl(0.02, 0.1, 0), 0) == 0


def test_the_steps_narrow_between_bundles_once_the_line_has_room_again():
    pressure = QuantiserControl(0.02, 0.1, 0)
    for second in range(3):
        pressure.update(second * SECOND, 10.0, 0.0, 0.001)
    assert pressure.level > 0
    assert level_after_bundles(pressure, 3) == 0
