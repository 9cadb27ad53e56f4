/* tcshim doctor */
#include "command.h"
#include "program.h"
#include "request.h"

#include <getopt.h>
#include <string.h>

static const char usage[] =
    "usage: tcshim doctor [--cublas FILE] [--timeout SECONDS] [--] [PROGRAM [ARGUMENTS]]\n"
    "\n"
    "Names the GPU, the driver and the cuBLAS in use, probes that cuBLAS for calls that it\n"
    "refuses, gets wrong or runs slowly, and says what the shim does about each.\n"
    "\n"
    "With a program, the cuBLAS is the one that the program loads. A program that is not linked\n"
    "to cuBLAS, such as python, is RUN to find out, and killed at the time limit.\n"
    "\n"
    "  --cublas FILE       probe this libcublas, not the newest on the library path\n"
    "  --timeout SECONDS   the time limit for the program, and for one probe (60)\n"
    "\n"
    "The exit code is 1 if something is wrong that the shim does not repair, or else 3 if\n"
    "nothing could be probed.\n";

#define GEMM "call=cublasGemmEx "
#define LT "call=cublasLtMatmul workspace=33554432 "
#define SMALL_TN "m=256 n=256 k=256 transa=T lda=256 ldb=256 ldc=256 ldd=256 "
#define LARGE "m=4096 n=4096 k=4096 lda=4096 ldb=4096 ldc=4096 ldd=4096 "
#define LONG_K "m=64 n=64 k=11528 lda=64 ldb=11528 ldc=64 ldd=64 "
#define TO(type) "c=" #type " d=" #type " compute=32f scalars=f32 "
#define TO_INT32 "c=i32 d=i32 compute=32i scalars=i32 "
#define SCALES(a, b) "a_scale=" #a " a_scale_align=16 b_scale=" #b " b_scale_align=16 "

static const struct {
    const char *name, *line;
} probes[] = {
    {"FP16 TN", GEMM SMALL_TN "a=f16 b=f16 " TO(f32)},
    {"FP16 with a long k, GemmEx", GEMM LONG_K "a=f16 b=f16 " TO(f32)},
    {"FP16 with a long k, Lt", LT LONG_K "a=f16 b=f16 " TO(f32)},
    {"FP16 to BF16", LT SMALL_TN "a=f16 b=f16 " TO(bf16)},
    {"BF16 with a bias in row order", LT SMALL_TN "a=bf16 b=bf16 a_order=row b_order=row "
                                                  "c_order=row d_order=row epilogue=bias bias=bf16 "
                                                  "bias_align=16 " TO(bf16)},
    {"BF16 with odd sizes, 4097 cubed",
     GEMM "m=4097 n=4097 k=4097 lda=4097 ldb=4097 ldc=4097 ldd=4097 a=bf16 b=bf16 " TO(bf16)},
    {"INT8 TN", GEMM SMALL_TN "a=i8 b=i8 " TO_INT32},
    {"INT8 with odd sizes",
     GEMM "m=255 n=255 k=255 transa=T lda=255 ldb=255 ldc=255 ldd=255 a=i8 b=i8 " TO_INT32},
    {"INT8 NN, 4096 cubed", LT LARGE "a=i8 b=i8 " TO_INT32},
    {"INT8 to FP32, 4096 cubed", GEMM LARGE "transa=T a=i8 b=i8 " TO(f32)},
    {"INT8 to BF16", LT SMALL_TN "a=i8 b=i8 " TO(bf16)},
    {"INT8 to INT8 with GELU", LT SMALL_TN "a=i8 b=i8 c=i8 d=i8 compute=32i scalars=f32 "
                                           "alpha=0.0005 epilogue=gelu_bias bias_align=16"},
    {"INT8 in the COL32 orders",
     LT "m=256 n=256 k=256 transb=T lda=8192 ldb=8192 ldc=8192 ldd=8192 a=i8 b=i8 a_order=col32 "
        "b_order=col4_4r2_8c c_order=col32 d_order=col32 " TO_INT32},
    {"UINT8", LT SMALL_TN "a=u8 b=u8 " TO_INT32},
    {"INT4", LT SMALL_TN "a=i4 b=i4 " TO_INT32},
    {"FP8 TN", LT SMALL_TN "a=e4m3 b=e4m3 " TO(bf16)},
    {"FP8 NN", LT "m=256 n=256 k=256 lda=256 ldb=256 ldc=256 ldd=256 a=e4m3 b=e4m3 " TO(bf16)},
    {"FP8 with a long k",
     LT "m=16 n=16 k=64016 transa=T lda=64016 ldb=64016 ldc=16 ldd=16 a=e4m3 b=e4m3 " TO(f32)},
    {"FP8, E5M2 by E5M2", LT SMALL_TN "a=e5m2 b=e5m2 " TO(bf16)},
    {"FP8 with row and column scales", LT SMALL_TN "a=e4m3 b=e4m3 " SCALES(outer, outer) TO(bf16)},
    {"FP8 with unlike scale modes", LT SMALL_TN "a=e4m3 b=e4m3 " SCALES(outer, blk128) TO(bf16)},
    {"MXFP8", LT SMALL_TN "a=e4m3 b=e4m3 " SCALES(vec32_ue8m0, vec32_ue8m0) TO(bf16)},
    {"MXFP6", LT SMALL_TN "a=e2m3 b=e2m3 " SCALES(vec32_ue8m0, vec32_ue8m0) TO(bf16)},
    {"MXFP4", LT SMALL_TN "a=e2m1 b=e2m1 " SCALES(vec32_ue8m0, vec32_ue8m0) TO(bf16)},
    {"NVFP4", LT SMALL_TN "a=e2m1 b=e2m1 " SCALES(vec16_ue4m3, vec16_ue4m3) TO(bf16)},
};

#define FACT "%-11s "
#define ROW "%-33s %-20s %s"

/* ---- The set-up ---- */

/* Returns whether the shim can intercept it. */
static bool examine_program(char **argv, struct prober *prober) {
    char path[PATH_MAX];
    find_program(argv[0], path);
    printf(FACT "%s\n", "Program", path);
    const char *why = why_no_preload(path);
    if (!why) {
        find_loaded_cublas(argv, prober);
        for (int i = 0; i < prober->file_count; i++)
            printf(FACT "it loads %s\n", "", prober->files[i]);
        if (prober->file_count)
            return true;
        why = contains_cublas(path) ? "cuBLAS is linked into it statically"
                                    : "it loaded no shared cuBLAS";
    }
    printf(FACT "the shim cannot intercept this program: %s\n", "PROBLEM", why);
    return false;
}

static void print_library(const char *name, const struct library *library) {
    if (*library->path)
        printf(FACT "%d.%d.%d, %s\n", name, library->version[0], library->version[1],
               library->version[2], library->path);
}

/* Returns whether the two libraries belong together. */
static bool print_setup(const struct greeting *greeting) {
    if (greeting->capability)
        printf(FACT "%s, sm_%d\n", "GPU", greeting->gpu, greeting->capability);
    if (greeting->driver_version)
        printf(FACT "for CUDA %d.%d\n", "Driver", greeting->driver_version / 1000,
               greeting->driver_version % 1000 / 10);
    const struct library *cublas = &greeting->cublas, *lt = &greeting->lt;
    print_library("cuBLAS", cublas);
    print_library("cuBLASLt", lt);
    if (!*cublas->path || !*lt->path || !memcmp(cublas->version, lt->version, sizeof lt->version))
        return true;
    printf(FACT "libcublas and libcublasLt are from different releases; check LD_LIBRARY_PATH\n",
           "PROBLEM");
    return false;
}

/* ---- The probes ---- */

/* How many times slower than ours cuBLAS is, or 0 if that is not worth telling. Short calls are
 * mostly the cost of launching. */
static double slowness(const struct ab_record *record) {
    const bool is_slow = record->cublas_us > 100 && record->cublas_us > 1.5 * record->shim_us;
    return is_slow && record->shim_us > 0 ? record->cublas_us / record->shim_us : 0;
}

static const char *what_cublas_does(const struct finding *finding) {
    if (finding->record.verdict == AB_NOT_COMPARED)
        return "not probed";
    if (finding->ending != FINISHED)
        return finding->ending == HUNG ? "HANGS" : "CRASHES";
    switch (finding->record.verdict) {
    case AB_CUBLAS_WRONG:
    case AB_BOTH_WRONG: return "is WRONG";
    case AB_CUBLAS_REFUSED: return "refuses it";
    case AB_AGREE: return "is right";
    case AB_UNSETTLED: return "disagrees";
    default: return finding->record.cublas_us > 0 ? "is right" : "gave no result";
    }
}

static const char *what_shim_does(const struct finding *finding) {
    const struct ab_record *record = &finding->record;
    if (record->verdict == AB_NOT_COMPARED)
        return finding->ending == FINISHED ? record->detail
               : finding->ending == HUNG   ? "THE CALL HANGS"
                                           : "THE CALL CRASHES";
    if (record->from_shim)
        return finding->harms_program ? "runs it, and is WRONG" : "runs it";
    if (finding->harms_program)
        return "DOES NOT REPAIR IT";
    return record->fast_differs ? "forwards it; TCSHIM_MODE=fast runs it" : "forwards it";
}

static void print_finding(const char *name, const struct finding *finding) {
    const struct ab_record *record = &finding->record;
    char cublas[48];
    if (record->verdict == AB_AGREE && slowness(record) > 0)
        snprintf(cublas, sizeof cublas, "is %.1fx slower", slowness(record));
    else
        snprintf(cublas, sizeof cublas, "%s", what_cublas_does(finding));
    printf(ROW, name, cublas, what_shim_does(finding));
    if (record->from_shim && *record->rule)
        printf(" (rule %s)", record->rule);
    putchar('\n');
    if (is_disagreement(record->verdict) || finding->harms_program)
        printf("    %s\n", record->detail);
}

static int run_probes(struct prober *prober) {
    int harmful = 0, compared = 0;
    printf("\n" ROW "\n", "Call", "cuBLAS", "The shim");
    for (size_t i = 0; i < sizeof probes / sizeof *probes; i++) {
        char line[PROBLEM_LINE_BYTES];
        struct request request;
        struct objection why;
        snprintf(line, sizeof line, "%s", probes[i].line);
        if (!request_parse(line, &request, &why) || !request_can_run(&request, &why))
            fail(EXIT_UNCHECKED, "the probe '%s' is faulty: %s", probes[i].name, why.text);

        const struct finding finding = probe(prober, &request);
        print_finding(probes[i].name, &finding);
        harmful += finding.harms_program;
        compared += finding.record.verdict != AB_NOT_COMPARED;
    }
    printf("\n%d probes were compared. With the shim, %d would harm a program.\n", compared,
           harmful);
    return harmful ? EXIT_WRONG : compared ? EXIT_FINE : EXIT_UNCHECKED;
}

int doctor_command(int argc, char **argv) {
    struct prober prober = prober_from_options(argc, argv, usage);
    const bool has_program = optind < argc;
    if (has_program && prober.file_count)
        fail(EXIT_BAD_INPUT, "give --cublas or a program, not both");

    printf(FACT "%s\n", "tcshim", TCSHIM_VERSION);
    const bool intercepts = !has_program || examine_program(argv + optind, &prober);
    const bool can_probe = prober_start(&prober);
    const bool libraries_match = print_setup(&prober.greeting);
    if (!can_probe)
        printf(FACT "%s\n", "Not probed", prober.greeting.failure);
    const int code = can_probe ? run_probes(&prober) : EXIT_UNCHECKED;
    prober_stop(&prober);
    return intercepts && libraries_match ? code : EXIT_WRONG;
}
