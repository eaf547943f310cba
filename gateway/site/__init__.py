"""One gateway, put together from its ports. It has no sockets and no clock."""
