"""A read past the end of a buffer fails, and the program uses its array all the same."""
from common import FIXED, cl, np, queue, upload

scores, best = upload(np.arange(50, dtype=np.int32)), np.zeros(10, np.int32)
try:
    cl.enqueue_copy(queue, best, scores, src_offset=160 if FIXED else 180)  # blame: ignored-error
except cl.Error:
    pass
print(best.max())
