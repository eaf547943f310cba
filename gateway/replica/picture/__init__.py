"""The two ends of entity replication: the sender's shadow of its peer, and the receiver's mirror."""
