"""Platforms, devices, contexts, queues and samplers, and the limits that the program is told."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cltrace.opencl.constants import QUEUE_PROPERTIES, DeviceType, QueueFlag
from cltrace_recorder.agent.hooks.values import size, sizes
from cltrace_recorder.agent.invocation import Invocation, without_own_frames
from cltrace_recorder.agent.patching import Raw, hooked
from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.records import Plain
from cltrace_recorder.agent.session import Session

_PROFILING = int(QueueFlag.PROFILING_ENABLE)
_PLATFORM_NAME, _QUEUE_PROPERTIES_ARRAY, _KERNEL_WORK_GROUP_SIZE = 0x902, 0x1098, 0x11B0
_SAMPLER_DEFAULTS = {0x1152: True, 0x1153: 0x1132, 0x1154: 0x1140}


def uncovered(session: Session, call: Invocation, /, *args: Any, **kwargs: Any) -> None:
    """Records a call with no hook as a gap. What it does to its memory arguments shows as an outside write."""
    for value in (*args, *kwargs.values()):
        for each in value if isinstance(value, (list, tuple)) else (value,):
            if isinstance(each, session.driver.binding.MemoryObjectHolder) and session.objects.key in vars(each):
                session.objects.memory(each).hand_out()
    name = call.function.__qualname__
    session.uncovered(call, name, f"pyopencl's {name} is not covered, so a replay leaves it out")


def answering(adjust: Callable[..., Any]) -> Raw:
    """A hook that may change the answer to a query: `adjust(answer, *args)`."""

    def wrap(original: Any) -> Any:
        def wrapper(*args: Any) -> Any:
            try:
                return adjust(original(*args), *args)
            except BaseException as error:
                without_own_frames(error)
                raise

        return wrapper

    return Raw(wrap)


def foreign(family: str) -> Callable[..., None]:
    def from_int_ptr(session: Session, call: Invocation, int_ptr_value: int, retain: bool = True) -> None:
        if call.run():
            session.objects.tag_foreign(call.result, family)

    return from_int_ptr


def get_platforms(session: Session, call: Invocation) -> None:
    session.make(call, "clGetPlatformIDs")


def get_devices(session: Session, call: Invocation, platform: Any, device_type: int = 0xFFFFFFFF) -> None:
    session.make(call, "clGetDeviceIDs", platform.get_info(_PLATFORM_NAME), size(device_type))


def unload_compiler(session: Session, call: Invocation, platform: Any) -> None:
    session.make(call, "clUnloadPlatformCompiler", platform.get_info(_PLATFORM_NAME))


def timer(name: str) -> Callable[..., Any]:
    return lambda session, call, device: session.make(call, name, *session.objects.devices([device]))


def create_sub_devices(session: Session, call: Invocation, device: Any, properties: Any) -> None:
    made = session.make(call, "clCreateSubDevices", *session.objects.devices([device]), sizes(properties))
    for each in call.result if made else ():
        assert made
        session.objects.adoption.device(each.int_ptr, {"index": made["index"], "in_device": made["in_device"]})


def context(
    session: Session, call: Invocation, self: Any, devices: Any = None, properties: Any = None, dev_type: Any = None
) -> None:
    if devices is None:
        made = session.make(call, "clCreateContextFromType", size(DeviceType.DEFAULT if dev_type is None else dev_type))
    else:
        call.replace(1, "devices", devices := list(devices))
        made = session.make(call, "clCreateContext", session.objects.devices(devices))
    if made:
        session.objects.tag(self, "context", self.int_ptr, session.objects.adoption.context(self.int_ptr, made))


def set_default_queue(session: Session, call: Invocation, context: Any, device: Any, queue: Any) -> None:
    objects = session.objects
    ids = objects.context(context).id, *objects.devices([device]), objects.queue(queue).id
    session.make(call, "clSetDefaultDeviceCommandQueue", *ids)


def _pairs(properties: Any) -> dict[int, int]:
    return dict(zip(sizes(properties[::2]), sizes(properties[1::2])))


def queue(session: Session, call: Invocation, self: Any, context: Any, device: Any = None, properties: Any = 0) -> None:
    objects, owner = session.objects, session.objects.context(context)
    chosen = objects.devices([device]) if device else list(objects.adoption.devices("Context", owner.handle).values())
    listed = _pairs(properties) if isinstance(properties, (list, tuple)) else None
    flags = size(properties or 0) if listed is None else listed.get(QUEUE_PROPERTIES, 0)
    secretly = session.settings["device_times"] and not flags & (_PROFILING | QueueFlag.ON_DEVICE)
    if secretly:
        timed = flags | _PROFILING
        pairs = {**(listed or {}), QUEUE_PROPERTIES: timed}.items()
        call.replace(3, "properties", timed if listed is None else [each for pair in pairs for each in pair])
    made = session.make(call, "clCreateCommandQueue", owner.id, chosen[0], flags)
    if made:
        vars(self)["_cltrace_secretly_timed"] = secretly
        objects.tag(self, "queue", self.int_ptr, objects.adoption.queue(self.int_ptr, made))


def _queue_info(answer: Any, queue: Any, question: int) -> Any:
    if question not in (QUEUE_PROPERTIES, _QUEUE_PROPERTIES_ARRAY):
        return answer
    secretly = vars(queue).get("_cltrace_secretly_timed")
    if not (PROCESS.secretly_timed.get(queue.int_ptr) if secretly is None else secretly):
        return answer
    if question == QUEUE_PROPERTIES:
        return answer & ~_PROFILING
    pairs = {key: value & ~_PROFILING if key == QUEUE_PROPERTIES else value for key, value in _pairs(answer).items()}
    return [each for pair in pairs.items() if pair != (QUEUE_PROPERTIES, 0) for each in pair] + answer[len(pairs) * 2 :]


def _unrecorded_queue(original: Any) -> Any:
    """Notes for every new queue whether profiling was added, since it may get the handle of an earlier one."""
    recording = hooked(original, queue)

    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            recording(self, *args, **kwargs)
        except BaseException as error:
            without_own_frames(error)
            raise
        PROCESS.secretly_timed[self.int_ptr] = vars(self).get("_cltrace_secretly_timed", False)

    return wrapper


def finalize_queue(session: Session, call: Invocation, queue: Any) -> None:
    session.objects.queue(queue).warns = True


def sampler(session: Session, call: Invocation, self: Any, context: Any, *modes: Any) -> None:
    normalized, addressing, filtering = modes if len(modes) == 3 else {**_SAMPLER_DEFAULTS, **_pairs(modes[0])}.values()
    owner = session.objects.context(context).id
    made = session.make(call, "clCreateSampler", owner, bool(normalized), size(addressing), size(filtering))
    if made:
        session.objects.tag(self, "sampler", self.int_ptr, Plain(session.objects.add("sampler", made), self.int_ptr))


def _capped(answer: Any, limit: Any) -> Any:
    if limit is None:
        return answer
    if isinstance(answer, list):
        return list(map(min, answer, limit if isinstance(limit, list) else [limit] * len(answer)))
    return min(answer, limit)


def _device_info(answer: Any, device: Any, question: int) -> Any:
    limits = PROCESS.settings and PROCESS.settings["limits"]
    for name, limit in (limits or {}).items():
        if question == getattr(PROCESS.driver.binding.device_info, name.upper()):
            answer = _capped(answer, limit)
    return answer


def _group_info(answer: Any, kernel: Any, question: int, device: Any) -> Any:
    limits = PROCESS.settings and PROCESS.settings["limits"]
    return (
        _capped(answer, limits.get("max_work_group_size")) if limits and question == _KERNEL_WORK_GROUP_SIZE else answer
    )


HOOKS = {
    "get_platforms": get_platforms,
    "Platform.get_devices": get_devices,
    "unload_platform_compiler": unload_compiler,
    "Device.host_timer": timer("clGetHostTimer"),
    "Device.device_and_host_timer": timer("clGetDeviceAndHostTimer"),
    "Device.create_sub_devices": create_sub_devices,
    "Device.from_int_ptr": None,
    "Device.get_info": answering(_device_info),
    "Kernel.get_work_group_info": answering(_group_info),
    "Context.__init__": context,
    "Context.from_int_ptr": foreign("context"),
    "Context.set_default_device_command_queue": set_default_queue,
    "CommandQueue.__init__": Raw(_unrecorded_queue),
    "CommandQueue.from_int_ptr": foreign("queue"),
    "CommandQueue.get_info": answering(_queue_info),
    "CommandQueue._finalize": finalize_queue,
    "Sampler.__init__": sampler,
    "Sampler.from_int_ptr": foreign("sampler"),
}
