"""A slice of a device array, whose buffer is that of the whole."""
import numpy as np
from pyopencl.array import to_device

from common import FIXED, kernel, queue, random

halve = kernel("kernel void halve(global int *picked, int step) { picked[get_global_id(0) * step] /= 2; }")
whole = to_device(queue, random.integers(0, 99, 48, np.int32))
halve(queue, (16,), None, whole[::3].data, np.int32(3 if FIXED else 1))  # blame: array-layout picked
whole.get()
