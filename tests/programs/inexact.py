"""Sound kernels whose results two conforming drivers may round quite differently."""
import numpy as np
import pyopencl as cl

N = 4096
BODIES = {
    "native_waves": "b[i] = native_sin(9 * v) * native_cos(v) + native_tan(v / 4);",
    "native_decay": "b[i] = native_exp(-v * v) * native_powr(2 + v * v, 1.7f) - native_exp2(-v * v);",
    "native_logs": "b[i] = native_log(1 + v * v / 100) + native_divide(native_rsqrt(4 + v), 7.3f) - native_recip(14.6f);",
    "half_forms": "b[i] = half_sin(v) + half_exp(v) * half_sqrt(4 + v) - half_log(4 + v);",
    "lengths": "float3 p = (float3)(v, w, 0.3f); b[i] = fast_length(p) - length(p) + dot(fast_normalize(p), normalize(p)) - 1;",
    "gravity": "float f = 0; for (int k = 0; k < 256; k++) { float d = a[k] - v, r = native_rsqrt(d * d + 0.01f); f += d * r * r * r; } b[i] = f;",
    "powers": "b[i] = pow(fabs(v), 2.2f) - exp(2.2f * log(fabs(w))) + tanh(v) * erf(w) + atan2(v, w);",
    "far_angles": "b[i] = sin(v * 311.7f + w) + cos(i * 0.731f);",
    "parallel": "float3 p = (float3)(v, w, v * w); b[i] = i % 4 ? v : cross(p, p).x + (v * w - w * v);",
    "underflow": "b[i] = 1e3f * exp(-12 * v * v);",
    "quantised": "b[i] = convert_uchar_sat((i % 256) / 255.0f * 255 + 0 * v) + floor(sin(v) * 1000);",
    "escape": "float x = 0, y = 0; int k = 0; for (; k < 60 && x * x + y * y < 4; k++) { float t = x * x - y * y + v / 3 - 0.5f; y = 2 * x * y + w / 3; x = t; } b[i] = k;",
}
FILTERS = """
__constant sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
__kernel void turned(__read_only image2d_t picture, __global float *b) {
    int i = get_global_id(0);
    b[i] = read_imagef(picture, smooth, (float2)(0.83f * (i % 64) + 0.11f * (i / 64), 0.79f * (i / 64) + 0.07f * (i % 64))).x;
}
__kernel void edges(__read_only image2d_t picture, sampler_t given, __global float *b) {
    float2 at = (float2)(get_global_id(0) % 64 / 67.0f, get_global_id(0) / 64 / 71.0f);
    b[get_global_id(0)] = read_imagef(picture, given, at + 0.004f).y - read_imagef(picture, given, at).y;
}
"""


def source(prefix):
    head = "(__global const float *a, __global float *b) { int i = get_global_id(0); float v = a[i], w = a[i ^ 1]; "
    return "".join(f"__kernel void {prefix}{name}{head}{body} }}\n" for name, body in BODIES.items())


ctx = cl.create_some_context(interactive=False)
queue, mf, rng = cl.CommandQueue(ctx), cl.mem_flags, np.random.default_rng(0)
a = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=rng.uniform(-3, 3, N).astype(np.float32))


def launch(kernel, *inputs):
    kernel(queue, (N,), None, *inputs, cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.zeros(N, np.float32))).wait()


strict, relaxed = cl.Program(ctx, source("")).build(), cl.Program(ctx, source("relaxed_")).build(["-cl-fast-relaxed-math"])
for name in BODIES:
    launch(getattr(strict, name), a)
for name in "powers", "far_angles", "lengths":
    launch(getattr(relaxed, f"relaxed_{name}"), a)
filters = cl.Program(ctx, FILTERS).build()
sampler = cl.Sampler(ctx, True, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
for kind, pixels in (cl.channel_type.FLOAT, rng.random((64, 64, 4), np.float32)), (cl.channel_type.UNORM_INT8, rng.integers(0, 256, (64, 64, 4), np.uint8)):
    picture = cl.create_image(ctx, mf.READ_ONLY | mf.COPY_HOST_PTR, cl.ImageFormat(cl.channel_order.RGBA, kind), (64, 64), hostbuf=pixels)
    launch(cl.Kernel(filters, "turned"), picture)
    launch(cl.Kernel(filters, "edges"), picture, sampler)
