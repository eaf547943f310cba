"""Simulated time and lines, traffic, `plan` and `demo`."""
