"""Will my exercise fit this line? A capture is played through two real gateways in simulated time."""
