"""Uses OpenCL in one worker process after another.   python workers.py METHOD:ENDING..."""

import multiprocessing
import os
import signal
import sys

import numpy as np
import pyopencl as cl


def work(ending):
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    values = cl.Buffer(queue.context, 0, 4)
    cl.enqueue_fill_buffer(queue, values, np.uint8(7), 0, 4).wait()
    if ending == "exit":
        sys.exit(5)
    if ending == "kill":
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    for method, ending in (word.split(":") for word in sys.argv[1:]):
        context = multiprocessing.get_context(method)
        if ending in ("terminate", "close"):
            with context.Pool(1) as pool:
                pool.apply(work, (ending,))
                getattr(pool, ending)()
                pool.join()
        else:
            worker = context.Process(target=work, args=(ending,))
            worker.start()
            worker.join()
            print(worker.exitcode)
