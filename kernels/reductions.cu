/* Small kernels that sum up an operand or its scales. */
#include "gate.cuh"
#include "view.cuh"

namespace {

constexpr uint32_t WARPS = REDUCTION_THREADS / 32;

DEVICE bool block_is_zero(const operand &o, uint32_t batch, uint32_t row, uint32_t block) {
    bool zero = true;
    ROLLED
    for (uint32_t k = 32 * block; zero && k < min(32 * block + 32, o.k); k++)
        zero = load_element(o.view, batch, k, row) == 0;
    return zero;
}

} // namespace

/* Finds the range of each operand's UE8M0 scales, for the gate. Quantisers give a block of zeros
 * the lowest scale, which must not count. */
KERNEL(survey, REDUCTION_THREADS, 4)(ARGUMENT survey_arguments args) {
    await_earlier_kernels();
    const operand &o = args.operands[blockIdx.y];
    const uint32_t blocks = divide_up(o.k, 32), across = divide_up(blocks, 4);
    const uint32_t down = divide_up(o.rows, 128), lane = lane_index();
    uint32_t highest = 0, lowest = 255;

    /* A warp takes a tile, and a lane 16 bytes of it: four blocks of four rows. */
    for (uint32_t batch = blockIdx.z; batch < args.batches[blockIdx.y]; batch += gridDim.z) {
        for (uint32_t tile = blockIdx.x * WARPS + warp_index(); tile < across * down;
             tile += gridDim.x * WARPS) {
            const uint32_t first_row = tile / across * 128 + lane, first_block = tile % across * 4;
            const uint4 loaded = *reinterpret_cast<const uint4 *>(
                scale_byte(o.scales, batch, first_row, first_block));
            const uint32_t words[] = {loaded.x, loaded.y, loaded.z, loaded.w};
            uint32_t unusual = 0;
            UNROLL
            for (int i = 0; i < 16; i++) {
                const uint32_t code = words[i / 4] >> 8 * (i % 4) & 0xff;
                if (first_row + i / 4 * 32 >= o.rows || first_block + i % 4 >= blocks)
                    continue;
                if (code < LOWEST_BF16_SCALE || code > HIGHEST_BF16_SCALE)
                    unusual |= 1 << i;
                else
                    highest = max(highest, code), lowest = min(lowest, code);
            }
            for (; unusual; unusual &= unusual - 1) {
                const int i = __ffs(unusual) - 1;
                const uint32_t row = first_row + i / 4 * 32, block = first_block + i % 4;
                const uint32_t code = *scale_byte(o.scales, batch, row, block);
                if (code == 255) /* NaN, which BF16 carries and the FP8 tier would lose */
                    highest = max(highest, HIGHEST_BF16_SCALE),
                    lowest = min(lowest, LOWEST_BF16_SCALE);
                else if (code > HIGHEST_BF16_SCALE || !block_is_zero(o, batch, row, block))
                    highest = max(highest, code), lowest = min(lowest, code);
            }
        }
    }

    __shared__ scale_range found[WARPS];
    const auto most = [](uint32_t value) { return highest_across(32, value); };
    found[warp_index()] = {most(highest), most(255 - lowest)};
    __syncthreads();
    const scale_range range = {most(found[lane % WARPS].highest),
                               most(found[lane % WARPS].lowest_complement)};
    if (threadIdx.x == 0) {
        atomicMax(&args.ranges[blockIdx.y].highest, range.highest);
        atomicMax(&args.ranges[blockIdx.y].lowest_complement, range.lowest_complement);
    }
}

/* The bias gradient of an operand: each row's sum over k. A block takes 32 rows. */
KERNEL(sums, REDUCTION_THREADS, 4)(ARGUMENT sums_arguments args) {
    __shared__ float parts[WARPS][32];
    await_earlier_kernels();
    const operand &o = args.operand;
    /* Lanes run along whichever way the operand is contiguous. */
    const uint32_t own = o.view.swapped ? threadIdx.x % 32 : threadIdx.x / WARPS;
    const uint32_t part = o.view.swapped ? threadIdx.x / 32 : threadIdx.x % WARPS;
    const uint32_t row = blockIdx.x * 32 + own;
    for (uint32_t batch = blockIdx.y; batch < args.batches; batch += gridDim.y) {
        float sum = 0;
        for (uint32_t k = part; row < o.rows && k < o.k; k += WARPS)
            sum += load_element(o.view, batch, k, row);
        parts[part][own] = sum;
        __syncthreads();
        if (part == 0 && row < o.rows) {
            for (uint32_t i = 1; i < WARPS; i++)
                sum += parts[i][own];
            store_value(args.sums, batch, row, sum);
        }
        __syncthreads();
    }
}

/* The set bits in each ready row, with which AND gives XOR and XOR gives AND. A warp takes a row.
 */
KERNEL(counts, REDUCTION_THREADS, 4)(ARGUMENT counts_arguments args) {
    await_earlier_kernels();
    /* With a variable index, CUDA 11.2 would copy arguments this small to local memory. */
    const auto own = [](const auto &pair) { return blockIdx.y ? pair[1] : pair[0]; };
    const ready_rows rows = own(args.rows);
    const uint32_t row = blockIdx.x * WARPS + warp_index(), count = own(args.panel.count);
    if (row >= count)
        return;
    const char *start = rows.data + blockIdx.z * rows.batch_step + row * rows.row_step;
    const uint32_t chunks = rows.bytes / 16, lane = lane_index();
    uint32_t bits = lane < rows.bytes % 16 ? __popc(uint8_t(start[16 * chunks + lane])) : 0;
#pragma unroll 4
    for (uint32_t chunk = lane; chunk < chunks; chunk += 32) {
        const uint4 w = reinterpret_cast<const uint4 *>(start)[chunk];
        bits += __popc(w.x) + __popc(w.y) + __popc(w.z) + __popc(w.w);
    }
    bits = across_lanes(32, bits, [](uint32_t a, uint32_t b) { return a + b; });
    if (lane == 0)
        own(args.counts)[int64_t(blockIdx.z) * count + row] = bits;
}
