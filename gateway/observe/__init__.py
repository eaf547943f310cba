"""Metrics and health, from the snapshot of a site and the counters of its host."""
