"""The real world: Trio, sockets, DTLS, netlink and HTTP."""
