/* Small kernels that sum up an operand or its scales. */
#include "gate.cuh"
#include "view.cuh"

namespace {

constexpr uint32_t WARPS = REDUCTION_THREADS / 32;

DEVICE bool block_is_zero(const operand &o, uint32_t batch, uint32_t row, uint32_t block) {
    bool zero = true;
#pragma unroll 4
    for (uint32_t k = 32 * block; k < 32 * block + 32; k++)
        zero &= load_element(o.view, batch, min(k, o.k - 1), row) == 0;
    return zero;
}

struct Range {
    uint32_t lowest = 255, highest = 0;

    DEVICE void widen(Range by) {
        lowest = min(lowest, by.lowest), highest = max(highest, by.highest);
    }
};

/* Of the first `blocks` codes in each of the first `rows` words, two codes at a time. */
DEVICE Range range_of(uint4 codes, int rows, int blocks) {
    const uint32_t words[] = {codes.x, codes.y, codes.z, codes.w};
    const uint32_t selectors[] = {blocks > 2 ? 0x4240u : 0x4040u, blocks > 3   ? 0x4341u
                                                                  : blocks > 1 ? 0x4141u
                                                                               : 0x4040u};
    uint32_t lowest = 0x00ff00ff, highest = 0;
    UNROLL
    for (int i = 0; i < 8; i++) {
        if (i / 2 >= rows)
            break;
        const uint32_t pair = permute(words[i / 2], 0, selectors[i % 2]);
        lowest = __vminu2(lowest, pair), highest = __vmaxu2(highest, pair);
    }
    return {min(lowest & 0xffff, lowest >> 16), max(highest & 0xffff, highest >> 16)};
}

/* What one block asks of the gate. */
DEVICE Range range_of(const operand &o, uint32_t batch, uint32_t row, uint32_t block) {
    const uint32_t code = *scale_byte(o.scales, batch, row, block);
    if (code == 255) /* NaN, which BF16 carries and the FP8 tier would lose */
        return {LOWEST_BF16_SCALE, HIGHEST_BF16_SCALE};
    return code < LOWEST_BF16_SCALE && block_is_zero(o, batch, row, block) ? Range{}
                                                                           : Range{code, code};
}

} // namespace

/* Zeroes the few words that later kernels raise. Unlike a memset, it lets them start early. */
KERNEL(clear, 32, 1)(ARGUMENT clear_arguments args) {
    await_earlier_kernels();
    if (threadIdx.x < args.words)
        args.data[threadIdx.x] = 0;
}

/* Finds the range of each operand's UE8M0 scales, for the gate. Quantisers give a block of zeros
 * the lowest scale, which must not count. */
KERNEL(survey, REDUCTION_THREADS, 4)(ARGUMENT survey_arguments args) {
    await_earlier_kernels();
    const operand &o = args.operands[blockIdx.y];
    const uint32_t blocks = divide_up(o.k, 32), across = divide_up(blocks, 4);
    const uint32_t down = divide_up(o.rows, 128), lane = lane_index();
    Range seen;

    /* A warp takes a tile, and a lane 16 bytes of it: four blocks of four rows. */
    const uint32_t first_tile = blockIdx.x * WARPS + warp_index(), apart = gridDim.x * WARPS;
    for (uint32_t batch = blockIdx.z; batch < args.batches[blockIdx.y]; batch += gridDim.z) {
        const uint4 *const own =
            reinterpret_cast<const uint4 *>(scale_byte(o.scales, batch, lane, 0));
        const auto load = [&](uint32_t tile) {
            return tile < across * down ? own[32ull * tile] : uint4{};
        };
        uint4 next = load(first_tile);
        for (uint32_t tile = first_tile; tile < across * down; tile += apart) {
            const uint32_t first_row = tile / across * 128 + lane, first_block = tile % across * 4;
            const Range range = range_of(next, min(max(int(o.rows - first_row + 31) / 32, 0), 4),
                                         min(blocks - first_block, 4));
            next = load(tile + apart);
            if (range.lowest >= LOWEST_BF16_SCALE && range.highest <= HIGHEST_BF16_SCALE) {
                seen.widen(range);
                continue;
            }
            ROLLED
            for (uint32_t row = first_row; row < min(first_row + 128, o.rows); row += 32) {
                ROLLED
                for (uint32_t block = first_block; block < min(first_block + 4, blocks); block++)
                    seen.widen(range_of(o, batch, row, block));
            }
        }
    }

    __shared__ scale_range found[WARPS];
    const auto most = [](uint32_t value) { return highest_across(32, value); };
    found[warp_index()] = {most(seen.highest), most(255 - seen.lowest)};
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
