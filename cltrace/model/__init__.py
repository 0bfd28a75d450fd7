"""What a trace says: its calls, its objects, and the contents of memory at each call."""
