"""Entity motion as bits. Integer arithmetic throughout, so that both ends agree on any processor."""
