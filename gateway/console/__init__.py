"""`longhaul console`: a process of its own, which turns a gateway's answers into one live web page."""
