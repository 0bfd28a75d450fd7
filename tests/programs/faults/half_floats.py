"""Arithmetic in half precision, which PoCL lacks, with no pragma that names the extension."""
from common import FIXED, cl, ctx

source = "kernel void halve(global %s *x) { x[0] = x[0] / 2; }" % ("float" if FIXED else "half")
try:
    cl.Program(ctx, source).build()  # blame: missing-feature
except cl.Error:
    pass
