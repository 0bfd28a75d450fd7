"""What the pytest plugin does once it is in use."""
