"""The SIMNET protocols of BBN Report 7627. Section numbers in this package refer to that report."""
