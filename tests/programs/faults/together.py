"""Runs several programs in one process, since starting a driver costs more than any of them."""
import runpy
import sys

for program in [each for each in sys.argv[1:] if not each.startswith("--")]:
    runpy.run_path(program, run_name="__main__")
