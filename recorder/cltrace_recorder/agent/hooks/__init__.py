"""A hook for each of pyopencl's native functions, by name. None: it makes no call that a trace keeps."""

from __future__ import annotations

from functools import partial
from typing import Any

from cltrace_recorder.agent.hooks import arguments, events, launches, maps, memory, programs, setup, transfers

_NO_CALLS = """
    _ErrorRecord.* NameVersion.* DeviceTopologyAmd.* ImageFormat.* LocalMemory.* DevicePointerEXT.* SVM.*
    _TestMemoryPool.* MemoryPool.* SVMPool.* DeferredAllocator.* ImmediateAllocator.* SVMAllocator.*
    PooledBuffer.bind_to_queue PooledBuffer.unbind_from_queue Platform.from_int_ptr Event.from_int_ptr
    Kernel.__call__ Kernel.set_args Kernel._set_enqueue_and_set_args _Program.kind
    _sizeof_size_t have_gl bitlog2
"""

# What a later pyopencl adds, or one built with OpenGL sharing, is recorded as a gap.
UNCLASSIFIED = partial(setup.uncovered)
ALL: dict[str, Any] = {
    "*": UNCLASSIFIED,
    **dict.fromkeys(_NO_CALLS.split()),
    **{
        name: hook
        for module in (setup, memory, programs, arguments, launches, transfers, maps, events)
        for name, hook in module.HOOKS.items()
    },
}
