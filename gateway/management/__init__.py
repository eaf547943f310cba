"""The management plane: what gateways tell each other of themselves, their shots and their entities."""
