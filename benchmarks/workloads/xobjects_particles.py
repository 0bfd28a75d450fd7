"""Particles tracked through a ring of magnets with xobjects.
Structs and arrays of different types live at offsets inside one growing buffer, which kernels take as bytes."""

import hashlib

import numpy as np
import pyopencl as cl
import xobjects as xo

COUNT, TURNS, STRENGTHS = 1000, 20, [0.4, -0.35, 0.3, -0.25]
SOURCE = """
/*gpukern*/ void track(Beam beam, int32_t count) {
    for (int i = 0; i < count; i++) { //vectorize_over i count
        double x = Beam_get_x(beam, i), slope = Beam_get_slope(beam, i);
        for (int magnet = 0; magnet < Beam_len_strengths(beam); magnet++) {
            slope -= Beam_get_strengths(beam, magnet) * sin(x);
            x += 0.7 * slope;
        }
        Beam_set_x(beam, i, x);
        Beam_set_slope(beam, i, slope);
        Beam_set_turns(beam, i, Beam_get_turns(beam, i) + 1);
    } //end_vectorize
}
"""


class Beam(xo.Struct):
    strengths = xo.Float64[:]
    x = xo.Float64[:]
    slope = xo.Float64[:]
    turns = xo.Int32[:]


context = xo.ContextPyopencl(cl.create_some_context(interactive=False).devices[0])
arguments = [xo.Arg(Beam, name="beam"), xo.Arg(xo.Int32, name="count")]
context.add_kernels(sources=[SOURCE], kernels={"track": xo.Kernel(args=arguments, n_threads="count")})
x, slope = np.random.default_rng(18).normal(0, 0.05, (2, COUNT))
beam = Beam(strengths=STRENGTHS, x=x, slope=slope, turns=np.zeros(COUNT, np.int32), _context=context)
for _ in range(TURNS):
    context.kernels.track(beam=beam, count=COUNT)
    for strength in STRENGTHS:
        slope = slope - strength * np.sin(x)
        x = x + 0.7 * slope

result = beam.x.to_nparray()
error = np.abs(result - x).max() + np.abs(beam.turns.to_nparray() - TURNS).max()
print(f"ok {hashlib.sha256(result.tobytes()).hexdigest()[:16]}" if error < 1e-10 else f"WRONG {error:.3g}")
