"""The dialects that a LAN or a capture may speak, and translation between each of them and DIS."""
