#include "request.h"

#include "../shim/problem_line.h"
#include "../shim/problem_shape.h"
#include "../shim/text.h"
#include "client.h"

#include <stdio.h>

static const char mark[] = "tcshim: ", call_key[] = "call=";

bool holds_problem(const char *line) {
    const char *marked = strstr(line, mark);
    if (marked)
        return strstr(marked, " m=") || strstr(marked, " lda=");
    return starts_with(line, "call=cublas") || (starts_with(line, "m=") && strstr(line, " a="));
}

/* cublasGemmEx would drop the rest of the line without a word. */
static bool fits_gemm(const struct problem *p) {
    for (enum role role = ROLE_A; role <= ROLE_D; role++) {
        const struct matrix *x = problem_matrix(p, role);
        if (x->order != ORDER_COL || is_scaled(x->scale) || x->batch_mode != p->d.batch_mode)
            return false;
    }
    const bool c_is_d = p->c.type == p->d.type && p->c.ld == p->d.ld && p->c.stride == p->d.stride;
    const bool is_integer = p->compute == COMPUTE_32I || p->compute == COMPUTE_32I_PEDANTIC;
    const bool has_plain_scalars = (!is_integer || p->scalar_type == TYPE_I32) &&
                                   p->pointer_mode <= POINTER_DEVICE && !p->alpha.batch_stride &&
                                   !p->beta.batch_stride;
    return c_is_d && has_plain_scalars && p->epilogue == EPILOGUE_DEFAULT && !p->d_amax &&
           !is_scaled(p->d_out_scale) && !p->fast_accumulation && !p->sm_count_target;
}

bool request_parse(char *line, struct request *request, struct objection *why) {
    char *marked = strstr(line, mark);
    char *pairs = marked ? marked + strlen(mark) : line;
    char *call = strstr(pairs, call_key);
    *request = (struct request){.call = "cublasLtMatmul"};
    if (call) {
        if (starts_with(pairs, "A/B")) /* a row of its table has other columns first */
            pairs = call;
        const size_t length = strcspn(call, " \t\r\n");
        snprintf(request->call, sizeof request->call, "%.*s", (int)(length - strlen(call_key)),
                 call + strlen(call_key));
        memset(call, ' ', length);
    }
    if (!problem_parse(pairs, &request->problem, why))
        return false;

    const bool is_gemm = starts_with(request->call, "cublas") && strcasestr(request->call, "gemm");
    if (starts_with(request->call, "cublasLtMatmul") || (is_gemm && fits_gemm(&request->problem)))
        return true;
    return object(why, "'%s' %s", request->call,
                  is_gemm ? "cannot make this call: it needs cublasLtMatmul"
                          : "is no GEMM entry point");
}

bool request_can_run(const struct request *request, struct objection *why) {
    const bool has_data =
        !is_lt_call(request->call) || strcmp(request->call, "cublasLtMatmul") == 0;
    return problem_check(&request->problem, has_data, why) == VERDICT_VALID;
}
