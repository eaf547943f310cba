"""Translation between dialects, and remapping. Synchronous and bounded, with no sockets and no clock."""
