"""Loads the reproducer's kernels and data, and compares its results. Nothing here flushes its queues."""

import os
import sys
import time
import traceback
import warnings
from collections import namedtuple

import numpy as np
import pyopencl as cl

# `lanes` numbers at `offset` in each element. They differ if |got - expected| > rtol * |expected| + atol, unless the
# errors are within `noise` and everywhere, as rounding at a tall peak leaves them in an FFT. `typical` is their size.
Numbers = namedtuple("Numbers", "dtype rtol atol noise offset lanes typical", defaults=(0, 0, 0, 0, 1, 0))
# What a result comes to, the worst last. Only a float within a few steps of its own size agrees.
AGREES, NEAR, UNSETTLED, DIFFERS = range(4)
_OWN_STEPS, _NOISE_STEPS = 4, 64

_PAGE = 4096
_SPUR = 4096
_results = []


def blank(size, fill=0xA5):
    """Page-aligned bytes, with a pattern that shows if nothing overwrites them."""
    room = np.full(size + _PAGE, fill, np.uint8)
    return room[-room.ctypes.data % _PAGE :][:size]


def zeros(size):
    return blank(size, 0)


def load(name):
    """An array's bytes."""
    stored = np.load(name, mmap_mode="r").reshape(-1).view(np.uint8)
    data = blank(stored.size)
    data[:] = stored
    return data


def box(data, offset, width, rows, slices, row_pitch, slice_pitch):
    """The rows of a rectangle in host memory."""
    return np.lib.stride_tricks.as_strided(data[offset:], (slices, rows, width), (slice_pitch, row_pitch, 1))


def spread(packed, size, *rectangle):
    """Host memory that holds these bytes as a rectangle."""
    data = blank(size)
    overwrite(box(data, *rectangle), packed)
    return data


def overwrite(view, new, old=None):
    """Stores what the host did: all of `new`, or the bytes in which it differs from `old`."""
    np.copyto(view, new.reshape(view.shape), where=True if old is None else (new != old).reshape(view.shape))


def build(ctx, name, options=(), vendor_options=None, link=True):
    with open(name, encoding="utf-8", errors="replace", newline="") as file:
        program = cl.Program(ctx, file.read())
    options = [*options, *(vendor_options or {}).get(ctx.devices[0].vendor, ()), "-I."]
    return program.build(options, cache_dir=False) if link else program.compile(options)


def create_image(ctx, flags, image_format, image_type, shape, hostbuf=None, buffer=None, row_pitch=0):
    """One channel is stored as R where the device lacks INTENSITY or LUMINANCE. Kernels get the same `.x`."""
    order, channel = image_format
    known = [
        (each.channel_order, each.channel_data_type)
        for each in cl.get_supported_image_formats(ctx, flags & 7, image_type)
    ]
    if image_format not in known and order in (cl.channel_order.INTENSITY, cl.channel_order.LUMINANCE):
        print("This device lacks an image's format, so it has the channel order R instead.")
        order = cl.channel_order.R
    description = cl.ImageDescriptor()
    description.image_type, description.shape, description.pitches = image_type, shape, (row_pitch, 0)
    description.num_mip_levels, description.num_samples, description.buffer = 0, 0, buffer
    return cl.Image(ctx, flags, cl.ImageFormat(order, channel), hostbuf=hostbuf, desc=description)


def create_svm(ctx, flags, size, alignment, contents=None):
    array = cl.svm_empty(ctx, flags, size, np.uint8, alignment=alignment)
    if contents is not None:
        queue = cl.CommandQueue(ctx)
        with cl.SVM(array).map_rw(queue) as view:
            view[:] = contents
        queue.finish()
    return array


def poll(event):
    """The program asked until the event was over. A driver that needs a flush for that gets one in the end."""
    deadline = time.monotonic() + 2
    while event.command_execution_status > 0 and time.monotonic() < deadline:
        time.sleep(0.001)
    if event.command_execution_status > 0:
        event.wait()


def expect(label, got, expected, *fields, size=None, where=None):
    """Compares at the end, when `got` has been filled. `size` is that of an element with several fields."""
    _results.append((label, got, expected, fields, size or np.dtype(fields[0].dtype).itemsize, where))


def _judge_integers(got, expected, field):
    unsigned = f"u{got.itemsize}"
    return DIFFERS, np.maximum(got, expected).view(unsigned) - np.minimum(got, expected).view(unsigned) > field.atol


def _judge_floats(got, expected, field):
    """What they come to, and the numbers that make it so."""
    step, tiny = float(np.finfo(expected.dtype).eps), float(np.finfo(expected.dtype).tiny)
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    errors, sizes, finite = np.abs(got - expected), np.abs(expected), np.isfinite(got) & np.isfinite(expected)
    usual = errors[finite & ((got != 0) | (expected != 0))]
    noise = min(field.noise, _SPUR * np.median(usual)) if usual.size else 0
    flushed = ((got == 0) | (expected == 0)) & (errors < tiny)
    alike = (got == expected) | (np.isnan(got) & np.isnan(expected))
    wrong = np.where(finite, (errors > field.rtol * sizes + max(field.atol, noise)) & ~flushed, ~alike)
    if wrong.any():
        return DIFFERS, wrong
    off = finite & ~flushed & (errors > _OWN_STEPS * step * sizes)
    small = (errors[off] <= _NOISE_STEPS * step * (sizes[off] + field.typical) + noise).all()
    far, lost = off & (errors > _NOISE_STEPS * step * sizes), off & (errors > 0.01 * sizes)
    biased = any(_leans(got[far & ~lost], expected[far & ~lost])) or all(_leans(got[lost], expected[lost]))
    return NEAR if small and not biased else UNSETTLED, off


def _leans(got, expected):
    """Whether nearly all of many numbers are off in one direction, and whether in size. Rounding goes both ways."""
    ways = got > expected, np.abs(got) > np.abs(expected)
    return [got.size >= 8 and not 0.05 < np.mean(each) < 0.95 for each in ways]


def _differences(got, expected, fields, size, where):
    """What each field that does not agree comes to, and a line on it. Bytes after the last element must be equal."""
    got = np.asarray(got).reshape(-1)
    if np.array_equal(got, expected):
        return
    if where is not None:
        got = np.where(where, got, expected)
    whole = got.size - got.size % size
    for field in fields:
        columns = slice(field.offset, field.offset + field.lanes * np.dtype(field.dtype).itemsize)
        ours, theirs = (data[:whole].reshape(-1, size)[:, columns].copy().view(field.dtype) for data in (got, expected))
        outcome, wrong = (_judge_floats if ours.dtype.kind == "f" else _judge_integers)(ours, theirs, field)
        if wrong.any():
            element, lane = np.argwhere(wrong)[0]
            at = element * size + field.offset + lane * ours.itemsize
            counts = f"{np.count_nonzero(wrong):,} of {wrong.size:,} {ours.dtype.name} values differ"
            first = f"the first, at byte {at}, is {ours[element, lane]!s} and should be {theirs[element, lane]!s}"
            yield outcome, f"{counts}; {first}"
    if (got[whole:] != expected[whole:]).any():
        yield DIFFERS, f"the bytes from {whole} on differ"


def _report():
    with np.errstate(all="ignore"):
        found = [(outcome, label, line) for label, *result in _results for outcome, line in _differences(*result)]
    for outcome, label, line in found:
        print(f"{('', 'NEAR', 'UNSETTLED', 'DIFFERS')[outcome]}: {label}: {line}")
    worst = max((outcome for outcome, *_ in found), default=AGREES)
    if worst == AGREES:
        agreed = f"Results that agree with those expected: all {len(_results)}."
        print(agreed if _results else "The calls ran. There was no result to compare.")
    elif worst == NEAR:
        print("The differences are small and go both ways, as rounding's do. This script can't prove that they are.")
    elif worst == UNSETTLED:
        print("The differences are small, but may be a fault. cltrace replay measures how far rounding goes.")
    return {DIFFERS: 1, UNSETTLED: 2}.get(worst, 0)


def run(main):
    """Exits with 0 if no fault shows, 1 if a result differs or a call fails, and 2 if it could not run or tell."""
    os.chdir(os.path.dirname(os.path.abspath(__file__)))
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    warnings.filterwarnings("ignore", "Pre-build attribute access")
    ctx = None
    try:
        device = cl.create_some_context(interactive=False).devices[0]
        print(f"Device: {device.name} ({device.platform.name}, driver {device.driver_version})")
        ctx = cl.Context([device])
        main(ctx)
        sys.exit(_report())
    except Exception as error:
        if ctx is None:
            print(f"No device: {error}. Choose one with PYOPENCL_CTX.", file=sys.stderr)
        elif isinstance(error, cl.Error):
            print(f"FAILED: line {error.__traceback__.tb_next.tb_lineno}: {error}")
        else:
            traceback.print_exc()
        # An ordinary exit would wait for commands that may never run.
        os._exit(1 if ctx is not None and isinstance(error, cl.Error) else 2)
