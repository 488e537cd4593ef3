"""Checks and measures relayc and relay-vm on real models, beside other engines."""
