"""Simulated time and lines, traffic, `plan`, `review` and `demo`."""
