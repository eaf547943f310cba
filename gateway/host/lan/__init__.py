"""A LAN's sockets: UDP, or raw Ethernet."""
