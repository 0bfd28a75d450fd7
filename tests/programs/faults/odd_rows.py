"""A sub-buffer for each row, with rows of 100 floats."""
from common import FIXED, cl, np, queue, upload

pitch = 4096 if FIXED else 400
table = upload(np.ones(3 * pitch, np.uint8))
for row in range(3):
    try:
        part = table[row * pitch : (row + 1) * pitch]  # blame: sub-buffer-alignment
        cl.enqueue_fill_buffer(queue, part, np.float32(row), 0, pitch).wait()
    except cl.Error:
        pass
