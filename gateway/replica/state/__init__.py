"""Entity state: what a peer believes, what it is sent, and what it sends us."""
