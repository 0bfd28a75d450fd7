/* An OpenCL layer that lets the test programs use the PoCL wheel on processors that are newer than its compiler.
 * cltrace's own processes do the same in cltrace_replay/old_pocl.py, which explains it. */
#include <stdint.h>
#include <string.h>

enum { GET_DEVICE_IDS = 2, GET_DEVICE_INFO = 3, SLOTS = 256, DEVICE_VERSION = 0x102F, CPU_NAME_WORD = 80 };
static void *driver[SLOTS], *layer[SLOTS];

static int device_ids(void *platform, uint64_t type, uint32_t room, char ***devices, uint32_t *count) {
    int status = ((__typeof__(&device_ids))driver[GET_DEVICE_IDS])(platform, type, room, devices, count);
    char version[256] = "";
    if (status || !devices) return status;
    ((int (*)(void *, uint32_t, size_t, void *, size_t *))driver[GET_DEVICE_INFO])(
        devices[0], DEVICE_VERSION, sizeof version - 1, version, NULL);
    if (!strcmp(version, "OpenCL 3.0 PoCL HSTR: pthread-x86_64-unknown-linux-gnu-generic"))
        strcpy(devices[0][CPU_NAME_WORD], __builtin_cpu_supports("avx512vl") ? "skx"
                                          : __builtin_cpu_supports("avx2")   ? "haswell" : "x86-64");
    return status;
}

int clGetLayerInfo(uint32_t name, size_t size, uint32_t *api_version, size_t *written) {
    if (api_version) *api_version = 100;
    if (written) *written = sizeof *api_version;
    return name == 0x4240 ? 0 : -30;
}

int clInitLayer(uint32_t entries, void **target, uint32_t *entries_out, void ***dispatch) {
    memcpy(driver, target, entries * sizeof *target);
    memcpy(layer, target, entries * sizeof *target);
    layer[GET_DEVICE_IDS] = device_ids;
    *entries_out = entries;
    *dispatch = layer;
    return 0;
}

int clInitLayerWithProperties(uint32_t entries, void **target, uint32_t *entries_out, void ***dispatch, void *unused) {
    return clInitLayer(entries, target, entries_out, dispatch);
}

int clDeinitLayer(void) { return 0; }
