"""numpy's default float64, for a kernel that takes floats."""
from common import FIXED, download, kernel, np, queue, upload

square = kernel("""typedef float real;
kernel void square(global real *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }""")
x = upload(np.linspace(1, 2, 64, dtype=np.float32 if FIXED else None))
square(queue, (64,), None, x)  # blame: argument-type x
download(x, np.float32)
