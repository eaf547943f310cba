"""`longhaul review`: was the fight fair? It reads the sites' recordings twice, to align their clocks and to judge."""
