"""OpenCL's C functions, from the loader that pyopencl uses, so that the same drivers and layers answer.

pyopencl's own transfers return events whose destructors wait, and a wait can hide the fault being recorded.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from cltrace.opencl.constants import status_name

# Each function's result, then its parameters: p pointer, s size_t, u 32 bits, f 64 bits, c text, i status.
_SIGNATURES = """
    CreateContext p:pupppp  CreateCommandQueue p:ppfp  CreateBuffer p:pfspp  CreateSubBuffer p:pfupp
    CreateImage p:pfpppp  CreateSampler p:puuup  CreateUserEvent p:pp  SVMAlloc p:pfsu  SVMFree i:pp
    CreateProgramWithSource p:puppp  CreateProgramWithBinary p:puppppp  CreateProgramWithIL p:pcsp
    CreateProgramWithBuiltInKernels p:pupcp  SetProgramSpecializationConstant i:pusc
    BuildProgram i:pupcpp  CompileProgram i:pupcupppp  LinkProgram p:pupcupppp  CreateKernel p:pcp
    SetKernelArg i:pusp  SetKernelArgSVMPointer i:pup  SetUserEventStatus i:pi  Flush i:p  Finish i:p
    ReleaseMemObject i:p  ReleaseKernel i:p  ReleaseProgram i:p  ReleaseSampler i:p  ReleaseCommandQueue i:p
    GetMemObjectInfo i:puspp  GetImageInfo i:puspp  GetCommandQueueInfo i:puspp  GetContextInfo i:puspp
    GetDeviceInfo i:puspp  GetSamplerInfo i:puspp  GetProgramInfo i:puspp  GetProgramBuildInfo i:ppuspp
    GetKernelInfo i:puspp  GetKernelArgInfo i:puuspp  GetKernelWorkGroupInfo i:ppuspp
    GetEventInfo i:puspp  GetSupportedImageFormats i:pfuupp
    EnqueueNDRangeKernel i:ppupppupp  EnqueueReadBuffer i:ppusspupp  EnqueueWriteBuffer i:ppusspupp
    EnqueueReadBufferRect i:ppupppsssspupp  EnqueueWriteBufferRect i:ppupppsssspupp
    EnqueueReadImage i:ppuppsspupp  EnqueueWriteImage i:ppuppsspupp
    EnqueueCopyBuffer i:pppsssupp  EnqueueCopyBufferRect i:ppppppssssupp  EnqueueCopyImage i:ppppppupp
    EnqueueCopyImageToBuffer i:pppppsupp  EnqueueCopyBufferToImage i:pppsppupp
    EnqueueFillBuffer i:pppsssupp  EnqueueFillImage i:pppppupp
    EnqueueMapBuffer p:ppufssuppp  EnqueueMapImage p:ppufppppuppp  EnqueueUnmapMemObject i:pppupp
    EnqueueSVMMemcpy i:puppsupp  EnqueueSVMMemFill i:pppssupp  EnqueueSVMMap i:pufpsupp  EnqueueSVMUnmap i:ppupp
    EnqueueMarkerWithWaitList i:pupp  EnqueueBarrierWithWaitList i:pupp  EnqueueMigrateMemObjects i:pupfupp
    EnqueueSVMMigrateMem i:puppfupp  WaitForEvents i:up
""".split()  # noqa: SIM905
_SIGNATURE_OF = dict(zip(_SIGNATURES[::2], _SIGNATURES[1::2]))
_TYPES: dict[str, Any] = {"p": c_void_p, "s": c_size_t, "u": c_uint32, "f": c_uint64, "c": c_char_p, "i": c_int32}

EXECUTION_STATUS, PROFILING_START, PROFILING_END = 0x11D3, 0x1282, 0x1283
COMPLETE, RUNNING = 0, 1

Event = Any  # pyopencl's, which releases its handle when dropped


class DriverError(Exception):
    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"cl{function} gave {status_name(status)}")
        self.status = status


def handles(values: Sequence[int]) -> Any:
    return (c_void_p * len(values))(*values) if values else None


def sizes(values: Sequence[int] | None) -> Any:
    return None if values is None else (c_size_t * len(values))(*values)


class Driver:
    """Calls OpenCL through ctypes: `driver.Flush(queue)` is `clFlush`.

    Make it before `binding`, pyopencl's native module, is hooked.
    """

    def __init__(self, binding: Any) -> None:
        self.binding = binding
        self._library = ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else binding.__file__)
        self.event_from = binding.Event.from_int_ptr
        self.event_info = binding.Event.get_info
        self.event_time = binding.Event.get_profiling_info
        self.platforms = binding.get_platforms
        self.devices_of = binding.Platform.get_devices
        self.device_from = binding.Device.from_int_ptr
        self.device_info = binding.Device.get_info
        self._handle_getters = [(cls, cls.int_ptr.__get__) for cls in (binding.MemoryObjectHolder, binding.Kernel)]

    def handle_of(self, wrapper: Any) -> int:
        """A pyopencl object's handle, read without the hooks that treat it as given to native code."""
        for cls, getter in self._handle_getters:
            if isinstance(wrapper, cls):
                return int(getter(wrapper))
        return int(wrapper.int_ptr)

    def __getattr__(self, name: str) -> Any:
        result, _, parameters = _SIGNATURE_OF[name].partition(":")
        function = self._library[f"cl{name}"]
        function.restype, function.argtypes = _TYPES[result], [_TYPES[each] for each in parameters]
        setattr(self, name, function)
        return function

    def untyped(self, name: str) -> Any:
        """The function without argument types: twice as quick, but pointers and sizes must be ctypes objects."""
        return self._library[f"cl{name}"]

    def check(self, name: str, *args: Any) -> None:
        status = getattr(self, name)(*args)
        if status:
            raise DriverError(name, status)

    def make(self, name: str, *args: Any) -> int:
        """Calls a function that returns a handle, and its status through the last parameter."""
        status = c_int32()
        handle: int = getattr(self, name)(*args, byref(status))
        if status.value:
            raise DriverError(name, status.value)
        return handle

    def enqueue(self, name: str, waits: Sequence[Event], *args: Any) -> Event:
        event = c_void_p()
        listed = handles([each.int_ptr for each in waits]) if waits else None
        status = getattr(self, name)(*args, len(waits), listed, byref(event))
        if status:
            raise DriverError(name, status)
        return self.event_from(event.value, False)

    def enqueue_map(self, name: str, waits: Sequence[Event], *args: Any) -> tuple[int, Event]:
        event = c_void_p()
        address = self.make(name, *args, len(waits), handles([each.int_ptr for each in waits]), byref(event))
        return address, self.event_from(event.value, False)

    def wait(self, events: Sequence[Event]) -> int:
        return int(self.WaitForEvents(len(events), handles([each.int_ptr for each in events]))) if events else 0

    def is_over(self, event: Event) -> bool:
        return bool(self.event_info(event, EXECUTION_STATUS) <= COMPLETE)

    def info(self, kind: str, *question: int) -> bytes:
        """`info("Kernel", handle, parameter)` asks clGetKernelInfo."""
        size = c_size_t()
        self.check(f"Get{kind}Info", *question, 0, None, byref(size))
        answer = ctypes.create_string_buffer(size.value)
        if size.value:
            self.check(f"Get{kind}Info", *question, size.value, answer, None)
        return answer.raw

    def number(self, kind: str, *question: int) -> int:
        answer = c_uint64()
        self.check(f"Get{kind}Info", *question, 8, byref(answer), None)
        return answer.value

    def numbers(self, kind: str, *question: int) -> list[int]:
        """A list of handles or sizes."""
        return memoryview(self.info(kind, *question)).cast("P").tolist()

    def text(self, kind: str, *question: int) -> str:
        return self.info(kind, *question).partition(b"\0")[0].decode(errors="replace")
