"""The macros, types and functions that every OpenCL C compiler declares, since libclang comes with no headers."""

from __future__ import annotations

from collections.abc import Collection, Iterator

WIDTHS = "2", "3", "4", "8", "16"
SCALARS = {"char": 1, "uchar": 1, "short": 2, "ushort": 2, "int": 4, "uint": 4, "long": 8, "ulong": 8}
SCALARS |= {"half": 2, "float": 4, "double": 8}

_LIMITS = """CHAR_BIT=8 SCHAR_MAX=127 SCHAR_MIN=(-127-1) CHAR_MAX=127 CHAR_MIN=(-127-1) UCHAR_MAX=255 SHRT_MAX=32767
SHRT_MIN=(-32767-1) USHRT_MAX=65535 INT_MAX=2147483647 INT_MIN=(-2147483647-1) UINT_MAX=0xffffffff
LONG_MAX=0x7fffffffffffffffL LONG_MIN=(-0x7fffffffffffffffL-1) ULONG_MAX=0xffffffffffffffffUL
FLT_DIG=6 FLT_MANT_DIG=24 FLT_MAX_10_EXP=38 FLT_MAX_EXP=128 FLT_MIN_10_EXP=(-37) FLT_MIN_EXP=(-125) FLT_RADIX=2
DBL_DIG=15 DBL_MANT_DIG=53 DBL_MAX_10_EXP=308 DBL_MAX_EXP=1024 DBL_MIN_10_EXP=(-307) DBL_MIN_EXP=(-1021)
CL_VERSION_1_0=100 CL_VERSION_1_1=110 CL_VERSION_1_2=120 CL_VERSION_2_0=200 CL_VERSION_3_0=300
__STDC__=1 __STDC_VERSION__=199901L NULL=0 ATOMIC_VAR_INIT(x)=(x) __has_include(x)=0"""
_MATHS = "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2"
_FLOATS = ["MAXFLOAT", "HUGE_VALF", "INFINITY", "NAN", "FLT_MAX", "FLT_MIN", "FLT_EPSILON"]
_FLOATS += [f"M_{name}_F" for name in _MATHS.split()]
_DOUBLES = ["HUGE_VAL", "DBL_MAX", "DBL_MIN", "DBL_EPSILON", *(f"M_{name}" for name in _MATHS.split())]
_HALVES = ["HALF_MAX", "HALF_MIN", "HALF_EPSILON", *(f"M_{name}_H" for name in _MATHS.split())]
_SAMPLERS = """ADDRESS_NONE=0 ADDRESS_CLAMP_TO_EDGE=2 ADDRESS_CLAMP=4 ADDRESS_REPEAT=6 ADDRESS_MIRRORED_REPEAT=8
NORMALIZED_COORDS_FALSE=0 NORMALIZED_COORDS_TRUE=1 FILTER_NEAREST=16 FILTER_LINEAR=32
LOCAL_MEM_FENCE=1 GLOBAL_MEM_FENCE=2 IMAGE_MEM_FENCE=4"""
_FORMATS = """R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx DEPTH DEPTH_STENCIL sRGB sRGBx sRGBA sBGRA
ABGR SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 UNORM_INT_101010 SIGNED_INT8
SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT UNORM_INT24"""
_INTEGERS = [f"CLK_{each}" for each in _SAMPLERS.split()] + ["FP_ILOGB0=-1", "FP_ILOGBNAN=-2"]
_INTEGERS += [f"CLK_{name}={number}" for number, name in enumerate(_FORMATS.split(), 0x10B0)]
_BASICS = """
typedef unsigned char uchar; typedef unsigned short ushort; typedef unsigned int uint; typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t; typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t; typedef __UINTPTR_TYPE__ uintptr_t; typedef uint cl_mem_fence_flags;
int printf(__constant const char *format, ...);
#if __OPENCL_C_VERSION__ >= 200
typedef enum memory_scope { memory_scope_work_item, memory_scope_work_group, memory_scope_device,
    memory_scope_all_svm_devices, memory_scope_all_devices = 3, memory_scope_sub_group } memory_scope;
typedef enum memory_order { memory_order_relaxed, memory_order_acquire = 2, memory_order_release,
    memory_order_acq_rel, memory_order_seq_cst } memory_order;
#endif
"""


def standard_macros(doubles: bool) -> Iterator[tuple[str, str]]:
    """One whose value is the driver's business stands for itself, so that its name stays in the text."""
    for each in _LIMITS.split():
        name, _, value = each.partition("=")
        yield name, value
    for name in *_FLOATS, *(_DOUBLES if doubles else ()), *(each.partition("=")[0] for each in _INTEGERS):
        yield name, name


def prelude(names: Collection[str], doubles: bool, halves: bool) -> str:
    """Declarations for a source that has these names in it."""
    scalars = [each for each in SCALARS if doubles or each != "double"]
    lines = ["#pragma OPENCL EXTENSION cl_khr_fp16 : enable", _BASICS, f"enum {{ {', '.join(_INTEGERS)} }};"]
    sizes = {name: SCALARS[name] for name in scalars if halves or name != "half"}
    for scalar in list(sizes):
        for width in WIDTHS:
            lines.append(f"typedef {scalar} {scalar}{width} __attribute__((ext_vector_type({width})));")
            sizes[scalar + width] = sizes[scalar] * (4 if width == "3" else int(width))
    for scalar, constants in ("float", _FLOATS), ("double", _DOUBLES), ("half", _HALVES):
        lines += [f"__constant {scalar} {name} = 1;" for name in constants if name in names and scalar in sizes]
    for target, size in sizes.items():
        if f"as_{target}" in names:
            sources = (name for name, each in sizes.items() if each == size)
            lines += [f"{target} __attribute__((overloadable, const)) as_{target}({name});" for name in sources]
    return "\n".join([*lines, "#pragma OPENCL EXTENSION cl_khr_fp16 : disable", ""])
