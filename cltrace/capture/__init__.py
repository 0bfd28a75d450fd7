"""Takes snapshots around OpenCL commands and sends them to a collector. The recorder and the replay share it.

This runs inside the recorded program, so it needs only numpy, and is handed the program's own pyopencl.
"""
