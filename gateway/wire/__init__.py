"""Bytes to records and back: DIS, SIMNET, the 1991 draft and capture files."""
