#include "gpu.h"

#include "driver.h"
#include "settings.h"

#include <stdlib.h>

static pthread_mutex_t tables_lock = PTHREAD_MUTEX_INITIALIZER;

/* By the device, never by what loads: one GPU's code may load on another and be wrong there. */
static enum family family_of(int capability) {
    switch (capability) {
    case 70:
    case 72: return FAMILY_SM70;
    case 75: return FAMILY_SM75;
    case 89: return FAMILY_SM89;
    case 90: return driver()->cuTensorMapEncodeTiled ? FAMILY_SM90 : FAMILY_PORTABLE;
    case 120:
    case 121: return FAMILY_SM120;
    default:
        return capability > 90 ? FAMILY_PORTABLE : capability >= 80 ? FAMILY_SM86 : FAMILY_NONE;
    }
}

static bool describe(int ordinal, struct device *device) {
    const struct driver *cu = driver();
    int major = 0, minor = 0;
    if (cu->cuDeviceGetName(device->name, sizeof device->name, ordinal) ||
        cu->cuDeviceGetAttribute(&major, DRIVER_ATTRIBUTE_MAJOR, ordinal) ||
        cu->cuDeviceGetAttribute(&minor, DRIVER_ATTRIBUTE_MINOR, ordinal) ||
        cu->cuDeviceGetAttribute(&device->sm_count, DRIVER_ATTRIBUTE_SM_COUNT, ordinal) ||
        cu->cuDriverGetVersion(&device->driver_version))
        return false;
    device->capability = 10 * major + minor;
    device->family = settings()->family ? settings()->family : family_of(device->capability);
    return true;
}

static const struct device *device_numbered(int ordinal) {
    static struct device devices[MOST_DEVICES];
    static atomic_bool described[MOST_DEVICES];
    if (ordinal < 0 || ordinal >= MOST_DEVICES)
        return NULL;
    if (!described[ordinal]) {
        pthread_mutex_lock(&tables_lock);
        if (!described[ordinal])
            described[ordinal] = describe(ordinal, &devices[ordinal]);
        pthread_mutex_unlock(&tables_lock);
    }
    return described[ordinal] ? &devices[ordinal] : NULL;
}

/* A thread that has made no CUDA call has no context. Its stream has one, unless it is a default
 * stream: then the CUDA runtime would take the first device. Returns the one pushed, or null. */
static void *borrow_context(void *stream, bool may_create) {
    const struct driver *cu = driver();
    void *context = NULL;
    if (cu->cuStreamGetCtx(stream, &context) &&
        !(may_create && !cu->cuDevicePrimaryCtxRetain(&context, 0)))
        return NULL;
    return cu->cuCtxPushCurrent_v2(context) ? NULL : context;
}

static void return_context(bool pushed) {
    void *context = NULL;
    if (pushed)
        driver()->cuCtxPopCurrent_v2(&context);
}

const struct device *gpu_device(void *stream) {
    const struct driver *cu = driver();
    if (!cu)
        return NULL;
    int ordinal = 0;
    int error = cu->cuCtxGetDevice(&ordinal);
    if (error == DRIVER_INVALID_CONTEXT && borrow_context(stream, false)) {
        error = cu->cuCtxGetDevice(&ordinal);
        return_context(true);
    }
    return !error || error == DRIVER_INVALID_CONTEXT ? device_numbered(ordinal) : NULL;
}

static unsigned long long id_of_marker(void *marker) {
    unsigned long long id = 0;
    return driver()->cuPointerGetAttribute(&id, DRIVER_POINTER_BUFFER_ID, marker) ? 0 : id;
}

/* A context that was reset keeps its address but not its id, and has lost our modules. */
static struct gpu *find_record(struct gpu *list, const void *context, unsigned long long id) {
    while (list && (list->context != context ||
                    list->context_id != (list->marker ? id_of_marker(list->marker) : id)))
        list = list->next;
    return list;
}

static int new_record(struct gpu wanted, struct gpu **record) {
    const struct driver *cu = driver();
    if (!cu->cuCtxGetId && cu->cuPointerGetAttribute) {
        const int error = cu->cuMemAlloc_v2(&wanted.marker, 1);
        if (error)
            return error;
        wanted.context_id = id_of_marker(wanted.marker);
    }
    *record = malloc(sizeof **record);
    if (*record)
        **record = wanted;
    return *record ? DRIVER_SUCCESS : DRIVER_OUT_OF_MEMORY;
}

/* `context` is the current one. */
static int record_of(void *context, struct gpu **found) {
    static _Atomic(struct gpu *) records;
    const struct driver *cu = driver();
    unsigned long long id = 0;
    int error = cu->cuCtxGetId ? cu->cuCtxGetId(context, &id) : DRIVER_SUCCESS;
    if (error || (*found = find_record(records, context, id)))
        return error;

    struct gpu wanted = {.context = context, .context_id = id, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (cu->cuCtxGetDevice(&wanted.ordinal) || !(wanted.device = device_numbered(wanted.ordinal)))
        return DRIVER_INVALID_CONTEXT;

    pthread_mutex_lock(&tables_lock);
    wanted.next = records;
    if (!(*found = find_record(records, context, id)) && !(error = new_record(wanted, found)))
        records = *found;
    pthread_mutex_unlock(&tables_lock);
    return error;
}

int gpu_enter(void *stream, bool may_create_context, struct visit *visit) {
    const struct driver *cu = driver();
    void *context = NULL;
    int error = cu->cuCtxGetCurrent(&context);
    if (error)
        return error;
    visit->pushed_context = !context;
    if (!context && !(context = borrow_context(stream, may_create_context)))
        return DRIVER_INVALID_CONTEXT;
    visit->capture_mode = DRIVER_CAPTURE_MODE_RELAXED;
    cu->cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    error = record_of(context, &visit->gpu);
    if (error)
        gpu_leave(visit);
    return error;
}

void gpu_leave(struct visit *visit) {
    driver()->cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    return_context(visit->pushed_context);
}
