/* CUTLASS's sm_80 kernels for INT4 and 1-bit AND, as a peer that bench/timer loads. */
#include "../shim/problem.h"

#include <cublas_api.h>
#include <cutlass/gemm/device/gemm.h>

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

/* A stage holds 128 bytes of k, and an instruction 32. */
template <typename Element, typename Operator>
static cublasStatus_t run(const problem &p) {
    constexpr int STAGE_K = 1024 / cutlass::sizeof_bits<Element>::value, ALIGNMENT = STAGE_K / 8;
    using Gemm = cutlass::gemm::device::Gemm<
        Element, RowMajor, Element, ColumnMajor, int32_t, RowMajor, int32_t,
        cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, GemmShape<128, 256, STAGE_K>,
        GemmShape<64, 64, STAGE_K>, GemmShape<16, 8, STAGE_K / 4>,
        cutlass::epilogue::thread::LinearCombination<int32_t, 4, int32_t, int32_t>,
        cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<8>, 3, ALIGNMENT, ALIGNMENT,
        false, Operator>;

    /* CUTLASS's D is in row order, so it gets the transposed product. */
    const typename Gemm::Arguments arguments(
        {int(p.n), int(p.m), int(p.k)}, {static_cast<Element *>(p.b.data), p.b.ld},
        {static_cast<Element *>(p.a.data), p.a.ld}, {static_cast<int32_t *>(p.d.data), p.d.ld},
        {static_cast<int32_t *>(p.d.data), p.d.ld}, {1, 0});
    if (Gemm::can_implement(arguments) != cutlass::Status::kSuccess)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    const cutlass::Status status = Gemm()(arguments, nullptr, static_cast<cudaStream_t>(p.stream));
    return status == cutlass::Status::kSuccess ? CUBLAS_STATUS_SUCCESS
                                               : CUBLAS_STATUS_EXECUTION_FAILED;
}

/* There is no XOR: CUTLASS compiles that instruction out from sm_90 on. */
extern "C" int peer_gemm(const problem *p) {
    const bool is_tn = p->a.op == OP_T && p->b.op == OP_N;
    if (!is_tn || p->a.type != p->b.type || p->d.type != TYPE_I32)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (p->a.type == TYPE_I4)
        return run<cutlass::int4b_t, cutlass::arch::OpMultiplyAddSaturate>(*p);
    if (p->compute == COMPUTE_AND_POPC)
        return run<cutlass::uint1b_t, cutlass::arch::OpAndPopc>(*p);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}
