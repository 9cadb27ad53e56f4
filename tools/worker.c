#include "worker.h"

#include "../shim/driver.h"
#include "client.h"
#include "command.h"
#include "operands.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns what is missing, or null. */
static const char *open_gpu(struct greeting *greeting) {
    const struct driver *cuda = driver();
    if (!cuda)
        return "there is no NVIDIA driver (libcuda.so.1)";
    cuda->cuDriverGetVersion(&greeting->driver_version);
    if (!cuda->cuMemAllocAsync)
        return "the driver is older than CUDA 11.2";

    void *context;
    int result = cuda->cuInit(0);
    if (result == DRIVER_SUCCESS)
        result = cuda->cuDevicePrimaryCtxRetain(&context, 0);
    if (result == DRIVER_SUCCESS)
        result = cuda->cuCtxPushCurrent_v2(context);
    if (result != DRIVER_SUCCESS)
        return driver_error_name(result);

    int major, minor;
    cuda->cuDeviceGetName(greeting->gpu, sizeof greeting->gpu, 0);
    cuda->cuDeviceGetAttribute(&major, DRIVER_ATTRIBUTE_MAJOR, 0);
    cuda->cuDeviceGetAttribute(&minor, DRIVER_ATTRIBUTE_MINOR, 0);
    greeting->capability = 10 * major + minor;
    return NULL;
}

static struct reply serve(struct request *request) {
    struct reply reply = {0};
    struct operands operands = {0};
    const int made = operands_make(&operands, &request->problem, !is_lt_call(request->call));
    if (made == DRIVER_SUCCESS)
        client_call(request->call, &request->problem, &reply);
    else
        snprintf(reply.failure, sizeof reply.failure, "cannot make the operands: %s",
                 driver_error_name(made));

    const int finished = driver()->cuStreamSynchronize(NULL);
    if (finished != DRIVER_SUCCESS) {
        reply.gpu_faulted = true;
        snprintf(reply.failure, sizeof reply.failure, "%s", driver_error_name(finished));
    }
    operands_free(&operands);
    return reply;
}

/* The arguments are the cuBLAS files to load. */
int worker_command(int argc, char **argv) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* some probes are expected to crash */

    struct greeting greeting = {0};
    const char *no_gpu = open_gpu(&greeting);
    client_load(argv + 1, argc - 1, &greeting);
    if (no_gpu)
        snprintf(greeting.failure, sizeof greeting.failure, "no GPU can be used: %s", no_gpu);
    if (!*greeting.failure)
        client_create_handles(&greeting);
    if (send(STDIN_FILENO, &greeting, sizeof greeting, 0) < 0 || *greeting.failure)
        return EXIT_UNCHECKED;

    struct request request;
    while (recv(STDIN_FILENO, &request, sizeof request, MSG_WAITALL) == sizeof request) {
        const struct reply reply = serve(&request);
        if (send(STDIN_FILENO, &reply, sizeof reply, 0) < 0 || reply.gpu_faulted)
            return EXIT_WRONG;
    }
    return EXIT_FINE;
}
