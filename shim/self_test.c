#include "self_test.h"

#include "driver.h"
#include "settings.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* More than the largest tile, and more steps than the ring has stages. */
enum { WIDE = 264, HIGH = 136, FEW = 24, DEEP = 768 };

/* The test's memory, alike on the host and the device. */
struct bench {
    _Alignas(256) uint32_t operands[2][(WIDE + 56) * (DEEP + 1)], scales[2][8192];
    uint32_t results[2][WIDE * WIDE];
    _Alignas(256) char scratch[4 << 20];
};

static uint32_t next_random(uint32_t *state) {
    *state = *state * 1664525 + 1013904223;
    return *state >> 12;
}

/* Any integers; and floats from 1 to 3, few enough that every sum is exact or nearly. */
static void fill_operand(uint32_t *words, size_t count, int type, uint32_t *state) {
    const struct format f = format_of(type);
    for (size_t i = 0; i < count; i++) {
        for (int shift = 0; shift < 32; shift += f.bits) {
            const uint32_t random = next_random(state);
            uint32_t code = random % (1U << f.bits % 32);
            if (f.exponent_bits)
                code = (random / 4 % 2 << (f.exponent_bits + 1) |
                        ((1U << f.exponent_bits) - 2 + random % 4))
                       << (f.fraction_bits - 1);
            words[i] |= code << shift;
        }
    }
}

/* Halves, ones and twos. */
static void fill_scales(uint32_t *words, size_t count, int mode, uint32_t *state) {
    const bool bytes = scales_are_bytes(mode);
    for (size_t i = 0; i < count; i++) {
        for (int shift = 0; shift < 32; shift += bytes ? 8 : 32) {
            const uint32_t exponent = 126 + next_random(state) % 3;
            words[i] |= (mode == SCALE_VEC16_UE4M3 ? (exponent - 120) << 3
                         : bytes                   ? exponent
                                                   : exponent << 23)
                        << shift;
        }
    }
}

/* A problem that takes the same readers and the same instruction. A stands for x, and B for y. */
static struct problem miniature(const struct problem *real, const struct plan *plan,
                                struct bench *host, struct bench *device) {
    const struct pass *pass = &plan->passes[0];
    const bool skinny = pass->tiling.kernel == KERNEL_skinny;
    const int64_t rows[] = {skinny && pass->tiling.large_axis == AXIS_Y ? FEW : WIDE,
                            skinny && pass->tiling.large_axis == AXIS_X ? FEW : HIGH};
    const int scalar_type = real->scalar_type == TYPE_I32 ? TYPE_I32 : TYPE_F32;
    struct problem p = {
        .m = rows[AXIS_X],
        .n = rows[AXIS_Y],
        .k = DEEP,
        .batch = 1,
        .d = {.ld = rows[AXIS_X], .type = scalar_type},
        .compute = real->compute,
        .scalar_type = scalar_type,
        .alpha = {.value = 1},
        .epilogue = EPILOGUE_DEFAULT,
        .fast_accumulation = real->fast_accumulation,
    };
    uint32_t state = 1;
    for (int axis = 0; axis < 2; axis++) {
        const struct operand *o = &plan->terms.operands[axis];
        *(axis == AXIS_X ? &p.a : &p.b) = (struct matrix){
            .data = device->operands[axis],
            .ld = (o->view.swapped ? rows[axis] : DEEP) + pass->packed[axis],
            .type = o->view.type,
            .op = o->view.swapped == (axis == AXIS_X) ? OP_N : OP_T,
            .scale = {o->scales.data ? device->scales[axis] : NULL, o->scales.mode},
        };
        fill_operand(host->operands[axis],
                     sizeof *host->operands / 4 * type_bits(o->view.type) / 32, o->view.type,
                     &state);
        fill_scales(host->scales[axis], sizeof *host->scales / 4, o->scales.mode, &state);
    }
    return p;
}

struct trial {
    struct gpu *gpu;
    const struct device *device;
    void *stream;
};

static int take_launch(const struct launch *launch, void *context) {
    const struct trial *t = context;
    return gpu_launch(t->gpu, t->device->family, launch, t->stream);
}

static bool run_on(struct trial *t, enum kernel kernel, struct problem *p, void *result,
                   char *scratch) {
    struct plan_limits limits = {sizeof((struct bench *)0)->scratch, kernel == KERNEL_reference, 0};
    struct plan plan;
    p->d.data = result;
    for (; plan_problem(p, t->device, limits, &plan); limits.rank++)
        if (plan.passes[0].tiling.kernel == kernel &&
            (plan.passes[0].tiling.splits <= 1 || kernel == KERNEL_skinny))
            return !for_each_launch(&plan, scratch, take_launch, t);
    return false;
}

/* Results that are all 0 prove nothing: they start so. */
static bool agree(const struct problem *p, const uint32_t *got, const uint32_t *wanted) {
    if (p->scalar_type == TYPE_I32) {
        uint32_t seen = 0;
        for (int64_t i = 0; i < p->m * p->n; i++)
            seen |= wanted[i];
        return seen && memcmp(got, wanted, 4 * p->m * p->n) == 0;
    }
    float highest = 0, worst = 0;
    for (int64_t i = 0; i < p->m * p->n; i++) {
        float a = 0, b = 0;
        memcpy(&a, &got[i], sizeof a);
        memcpy(&b, &wanted[i], sizeof b);
        highest = fabsf(b) > highest ? fabsf(b) : highest;
        worst = isnan(a - b) ? INFINITY : fabsf(a - b) > worst ? fabsf(a - b) : worst;
    }
    return highest > 0 && worst <= highest / (1 << 13);
}

enum outcome { UNTRIED, PASSED, FAILED };

static enum outcome try_kernel(struct trial *t, const struct problem *real,
                               const struct plan *plan) {
    const struct driver *cu = driver();
    enum { COPIED = offsetof(struct bench, scratch) };
    if (!cu->cuMemFreeAsync || cu->cuStreamCreate(&t->stream, DRIVER_STREAM_NON_BLOCKING))
        return UNTRIED;
    enum outcome outcome = UNTRIED;
    struct bench *host = aligned_alloc(_Alignof(struct bench), sizeof *host), *device = NULL;
    if (host && !cu->cuMemAlloc_v2((void **)&device, sizeof *device)) {
        memset(host, 0, COPIED);
        struct problem p = miniature(real, plan, host, device);
        if (!cu->cuMemcpyAsync(device, host, COPIED, t->stream) &&
            run_on(t, plan->passes[0].tiling.kernel, &p, device->results[0], device->scratch) &&
            run_on(t, KERNEL_reference, &p, device->results[1], NULL) &&
            !cu->cuMemcpyAsync(host->results, device->results, sizeof host->results, t->stream) &&
            !cu->cuStreamSynchronize(t->stream))
            outcome = agree(&p, host->results[0], host->results[1]) ? PASSED : FAILED;
        cu->cuMemFreeAsync(device, t->stream);
    }
    cu->cuStreamSynchronize(t->stream);
    cu->cuStreamDestroy_v2(t->stream);
    free(host);
    return outcome;
}

/* Equal for plans that one test vouches for. It leaves the two lowest bits free. */
static uint64_t kind_of(const struct device *device, const struct plan *plan) {
    const struct pass *pass = &plan->passes[0];
    uint64_t kind =
        (((uint64_t)device->capability * 16 + device->family) * 64 + pass->tiling.kernel) * 32 +
        pass->instruction;
    for (int axis = 0; axis < 2; axis++) {
        const struct operand *o = &plan->terms.operands[axis];
        kind = (((kind * 64 + o->view.type) * 8 + o->scales.mode) * 2 + o->view.swapped) * 2 +
               pass->packed[axis];
    }
    return ((kind * 2 + pass->counts_bits) * 4 + pass->tiling.large_axis) * 4;
}

const char *self_test(struct gpu *gpu, const struct device *device, const struct problem *problem,
                      const struct plan *plan) {
    static _Atomic(uint64_t) remembered[1021];
    const bool has_been_run = device->capability == 90 && device->family == FAMILY_SM90;
    if (has_been_run || plan->pass_count == 0 || plan->passes[0].tiling.kernel == KERNEL_reference)
        return NULL;

    const uint64_t kind = kind_of(device, plan);
    _Atomic(uint64_t) *slot = &remembered[kind % (sizeof remembered / sizeof *remembered)];
    uint64_t entry = *slot;
    if (entry / 4 != kind / 4 || entry % 4 == UNTRIED)
        *slot = entry = kind + try_kernel(&(struct trial){gpu, device, NULL}, problem, plan);
    return entry % 4 == PASSED   ? NULL
           : entry % 4 == FAILED ? "failed its self-test"
                                 : "could not run its self-test";
}
