"""LANs whose dialect is not the engine's: SIMNET, and DIS in another version or with other ids."""
