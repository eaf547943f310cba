"""Projection aggregation: entities that a peer is not shown are counted, by organisation and place."""
