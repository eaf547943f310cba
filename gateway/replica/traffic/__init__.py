"""Messages on their way to and from a peer: the queues, the record streams and voice."""
