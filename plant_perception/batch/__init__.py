"""Recorded inputs, measured on many workers and stored by one coordinator."""
