"""Vectors are normalised, and one has no length. The second launch only passes the NaN on."""
from common import FIXED, blank, cl, download, kernels, np, queue, random, upload

program = kernels("""
kernel void unit(global const float2 *v, global float2 *u) { int i = get_global_id(0); u[i] = v[i] / (length(v[i]) %s); }
kernel void tilt(global const float2 *u, global float *t) { t[get_global_id(0)] = u[get_global_id(0)].x; }
""" % ("+ 1e-9f" if FIXED else ""))
sent = random.random((32, 2), np.float32)
sent[11] = 0
vectors, units, tilts = upload(sent), blank(256), blank(128)
cl.enqueue_fill_buffer(queue, units, np.uint8(255), 0, 256)  # leftovers can look like NaN
program["unit"](queue, (32,), None, vectors, units)  # blame: first-nan u
program["tilt"](queue, (32,), None, units, tilts)
download(tilts, np.float32)
