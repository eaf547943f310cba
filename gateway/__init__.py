"""Longhaul joins distributed simulation LANs over thin, lossy WAN links."""
