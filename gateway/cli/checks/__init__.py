"""The checks of `longhaul doctor`."""
