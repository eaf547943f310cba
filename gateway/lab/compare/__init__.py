"""What one LAN sent against what the far LAN received, as simulators would see it."""
