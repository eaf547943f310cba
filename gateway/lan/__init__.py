"""A LAN port: intake, timeouts, heartbeats, stamps and pacing."""
