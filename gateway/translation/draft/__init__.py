"""The January 1991 draft of DIS, which only `translate` reads and writes."""
