"""`longhaul demo`: two real gateways and an emulated thin line on loopback, with a synthetic battle played across."""
