"""Capture files: pcap and pcapng as people really have them on the way in, and classic pcap on the way out."""

from gateway.wire.capture.datagrams import read_datagrams
from gateway.wire.capture.folders import read_frames
from gateway.wire.capture.packets import Captured, link_payload
from gateway.wire.capture.writer import CaptureWriter

__all__ = ["CaptureWriter", "Captured", "link_payload", "read_datagrams", "read_frames"]
