"""Devices, the replay engine, and experiments."""
