"""A peer port: its shadow of the world, and the choosing and coding of what crosses the line."""
