"""The agent inside the recorded program, and the collector outside it."""
