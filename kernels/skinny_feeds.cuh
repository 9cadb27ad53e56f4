/* How the skinny kernel's operands and scales get into a stage of its ring, and out again. Each
 * feed's fetch() takes the first step of a round, and its read() gives a lane's part of one step.
 * Places are opaque, or the compiler would hold every sum of them in a register. */
#pragma once

#include "async_copy.cuh"
#include "transpose.cuh"
#include "view.cuh"

constexpr int ROWS = SKINNY_TILE / 8; /* of the large operand, in each lane */

PORTABLE constexpr int lane_k(int bits) {
    return 128 / bits;
}

/* A warp's share of the work. Rows and batch entries count from the start of the panel. */
struct Share {
    uint32_t row_warps, row_warp, k_warp;
    uint32_t large_row, small_row, batch;
    uint32_t first_step, stride; /* of the block's rounds */

    DEVICE Share(const skinny_arguments &args, uint32_t warp)
        : row_warps(blockDim.x / 32 >> args.k_warp_shift), row_warp(warp >> args.k_warp_shift),
          k_warp(warp - (row_warp << args.k_warp_shift)),
          large_row((blockIdx.x * row_warps + row_warp) * SKINNY_TILE),
          small_row(blockIdx.y * SKINNY_TILE), batch(blockIdx.z / args.splits),
          first_step(blockIdx.z % args.splits << args.k_warp_shift),
          stride(args.splits << args.k_warp_shift) {}
};

/* The block's piece of the large operand, line by line as it lies. cp.async runs at a third of its
 * speed if 128 aligned bytes do not stay together, so aligned lines are swizzled and not padded. A
 * line that is off alignment is copied with the aligned chunks that hold it, one more than usual,
 * and is shifted when read. */
template <int BITS>
class LargeFeed {
    static constexpr int LANE_K = lane_k(BITS);
    static constexpr int OWN_LINES = SKINNY_TILE * SKINNY_STEP_BYTES / 512; /* to copy a chunk of */

  public:
    DEVICE LargeFeed(const skinny_arguments &args, const Share &share)
        : args(args), share(share), swapped(BITS > 4 && args.large.view.swapped),
          chunks(swapped ? share.row_warps * SKINNY_TILE / LANE_K : 4 << args.k_warp_shift) {
        const view &v = args.large.view;
        const uint32_t panel_row = args.panel.first[args.large_axis];
        const uint32_t row = blockIdx.x * share.row_warps * SKINNY_TILE;
        const uint32_t k = share.first_step * 4 * LANE_K;
        const uint32_t line = threadIdx.x / chunks * OWN_LINES,
                       position = threadIdx.x % chunks * LANE_K;
        const int64_t k_step = swapped ? v.line_step : 1, row_step = swapped ? 1 : v.line_step;
        const BitAddress corner = entry_address(v, args.panel.first_batch + share.batch, BITS) +
                                  ((panel_row + row) * row_step + k * k_step) * BITS;
        corner_shift = corner % 128;
        aligned = (corner | v.line_step * BITS) % 128 == 0;
        from = corner + (line * v.line_step + position) * BITS;
        round_bits = share.stride * 512 * k_step;
        own = place(line, position);
        rows_left = args.panel.count[args.large_axis] - row - (swapped ? position : line);
        k_left = args.large.k - k - (swapped ? line : position);
    }

    /* Each call takes the round after the last. */
    DEVICE void fetch(char *stage) {
        const int lines_left = swapped ? k_left : rows_left, left = swapped ? rows_left : k_left;
        const int64_t line_bits = args.large.view.line_step * BITS;
        const Place to = {opaque(own.start), own.swizzle};
        const auto copy_edge = [&](int line, int chunk) {
            const BitAddress at = from + line * line_bits + 128 * chunk;
            const int bits = min(max(left - chunk * LANE_K, -LANE_K), LANE_K) * BITS + at % 128;
            const uint32_t bytes = line < lines_left ? min(max(bits + 7, 0) / 8, 16) : 0;
            char *const target = stage + (aligned ? to.swizzled(line, 16 * chunks)
                                                  : to.start + line * args.ring.pitch + 16 * chunk);
            const char *const source = pointer_at<char>(at & ~127ull);
            const bool may_end_operand = (lines_left - 1 - line) * line_bits < 128;
            if (bytes % 16 && may_end_operand)
                copy_now<16>(target, source, bytes % 16);
            else
                copy_async<16>(target, source, bytes);
        };

        if (aligned && left >= LANE_K && lines_left >= OWN_LINES) {
            UNROLL
            for (int line = 0; line < OWN_LINES; line++)
                copy_async<16>(stage + to.swizzled(line, 16 * chunks),
                               pointer_at<char>(from) + line * (line_bits >> 3), 16);
        } else {
            ROLLED
            for (int line = 0; line < OWN_LINES; line++)
                copy_edge(line, 0);
            const int chunk = opaque(threadIdx.x) % chunks;
            ROLLED
            for (int line = chunk; line < OWN_LINES && !aligned; line += chunks)
                copy_edge(line, chunks - chunk);
        }
        from += round_bits;
        k_left -= share.stride * 4 * LANE_K;
    }

    DEVICE void read(const char *stage, uint32_t (&rows)[ROWS][4]) const {
        const uint32_t row = share.row_warp * SKINNY_TILE + opaque(lane_index()) / 4 * ROWS;
        const uint32_t k = (4 * share.k_warp + lane_index() % 4) * LANE_K;
        uint32_t loaded[ROWS * 4];
        if (!swapped)
            read_lines<ROWS>(stage, row, k, loaded);
        else if constexpr (BITS > 4)
            read_lines<LANE_K>(stage, k, row, loaded);
        arrange<BITS>(swapped, loaded, rows);
    }

  private:
    /* An element's place in a stage, and that in each of the next few lines. */
    struct Place {
        uint32_t start, swizzle;
        DEVICE uint32_t swizzled(int line, uint32_t pitch) const {
            return (start + line * pitch) ^ swizzle;
        }
    };

    const skinny_arguments &args;
    const Share &share;
    const bool swapped;
    const int chunks; /* in a line */
    bool aligned;
    uint32_t corner_shift;
    Place own;
    BitAddress from;
    int64_t round_bits;
    int rows_left, k_left; /* from this thread's first chunk on */

    /* Either way, the lines of one lane and of the next fall in different banks. */
    DEVICE Place place(uint32_t line, uint32_t position) const {
        const uint32_t skew = swapped ? line / LANE_K * SKINNY_SKEW_BYTES : 0;
        return {(aligned ? line * 16 * chunks : line * args.ring.pitch + skew) +
                    position * BITS / 8,
                (swapped ? skew : line / ROWS * SKINNY_STEP_BYTES) % 128};
    }

    template <int LINES>
    DEVICE void read_lines(const char *stage, uint32_t line, uint32_t position,
                           uint32_t (&loaded)[ROWS * 4]) const {
        constexpr int WORDS = ROWS * 4 / LINES;
        using Piece = Either<WORDS == 4, uint4, Either<WORDS == 2, uint2, uint32_t>>;
        const Place first = place(line, position);
        if (aligned) {
            const uint32_t pitch = opaque(16 * chunks);
            UNROLL
            for (int i = 0; i < LINES; i++) {
                const Piece piece =
                    *reinterpret_cast<const Piece *>(stage + first.swizzled(i, pitch));
                memcpy(&loaded[i * WORDS], &piece, sizeof piece);
            }
            return;
        }
        const uint32_t line_bits = opaque(args.large.view.line_step * BITS);
        UNROLL
        for (int i = 0; i < LINES; i++) {
            const uint32_t shift = (corner_shift + (line + i) * line_bits) % 128;
            const uint32_t *words =
                reinterpret_cast<const uint32_t *>(stage + first.start + i * args.ring.pitch) +
                shift / 32;
            UNROLL
            for (int j = 0; j < WORDS; j++)
                loaded[i * WORDS + j] = __funnelshift_r(words[j], words[j + 1], shift);
        }
    }
};

/* The small operand's ready rows, of which a lane wants CHUNKS consecutive chunks a step. Each
 * share of k has its pieces of the rows one after another. */
template <int CHUNKS, int GROUPS>
class SmallFeed {
    static constexpr int ROW_CHUNKS = 4 * CHUNKS, ROW_BYTES = 16 * ROW_CHUNKS;

  public:
    DEVICE SmallFeed(const skinny_arguments &args, const Share &share)
        : small(args.small), rows_apart(8 / CHUNKS * share.row_warps),
          lane_place(place(args, share.k_warp, CHUNKS * lane_index())) {
        const uint32_t row = threadIdx.x / ROW_CHUNKS >> args.k_warp_shift;
        const uint32_t chunk = threadIdx.x - (row * ROW_CHUNKS << args.k_warp_shift);
        from =
            small.data + share.batch * small.batch_step + (share.small_row + row) * small.row_step;
        first_byte = 16 * chunk;
        to = place(args, chunk / ROW_CHUNKS, row * ROW_CHUNKS + chunk % ROW_CHUNKS);
        rows_left = min(args.panel.count[1 - args.large_axis] - share.small_row, 8 * GROUPS) - row;
    }

    DEVICE void fetch(uint32_t step, char *stage) const {
        const uint32_t byte = first_byte + step * ROW_BYTES;
        const uint32_t bytes = byte < small.bytes ? 16 : 0;
        const char *next = from + byte;
        ROLLED
        for (int row = 0; row < rows_left; row += rows_apart, next += rows_apart * small.row_step)
            copy_async<16>(stage + to + row * ROW_BYTES, next, bytes);
    }

    DEVICE uint4 read(const char *stage, int group, int chunk) const {
        return *reinterpret_cast<const uint4 *>(stage + (opaque(lane_place) ^ 16 * chunk) +
                                                8 * group * ROW_BYTES);
    }

  private:
    const ready_rows &small;
    const uint32_t rows_apart, lane_place;
    const char *from;
    uint32_t first_byte, to;
    int rows_left;

    /* Swizzled, so that eight lanes' chunks fall in different banks. */
    static DEVICE uint32_t place(const skinny_arguments &args, uint32_t k_warp, uint32_t chunk) {
        return args.ring.small_start + k_warp * 8 * GROUPS * ROW_BYTES +
               16 * (chunk ^ chunk / 8 % CHUNKS);
    }
};

/* The large operand's byte-sized scales. A lane copies the one or two words of them that its row
 * has in the warp's step. */
template <int BITS>
class ScaleFeed {
    static constexpr int STEP_K = 4 * lane_k(BITS);

  public:
    const uint32_t shift;

    DEVICE ScaleFeed(const skinny_arguments &args, const Share &share)
        : shift(block_shift(args.large.scales)), large(args.large), share(share),
          place(args.ring.scales_start + threadIdx.x / 32 * SKINNY_SCALE_BYTES),
          row(scale_byte(large.scales, args.panel.first_batch + share.batch,
                         min(args.panel.first[args.large_axis] + share.large_row + lane_index(),
                             large.rows - 1),
                         0)) {}

    DEVICE void fetch(uint32_t step, char *stage) const {
        const uint32_t k = (step + share.k_warp) * STEP_K;
        UNROLL
        for (int i = 0; i < STEP_K / 64; i++)
            if ((i == 0 || shift == 4) && k + 64 * i < large.k)
                copy_async<4>(stage + place + 4 * (SKINNY_TILE * i + lane_index()),
                              row + uint64_t((k >> shift) / 4 + i) * SCALE_TILE_BYTES, 4);
    }

    /* The codes at `offset` into the lane's elements; past the end of k, zeros. */
    DEVICE void read(uint32_t step, int offset, const char *stage, uint32_t (&codes)[ROWS]) const {
        const uint32_t inner = lane_index() % 4 * lane_k(BITS) + offset;
        const uint32_t k = (step + share.k_warp) * STEP_K + inner;
        const uint4 four = reinterpret_cast<const uint4 *>(
            stage + place + (inner >> shift) / 4 * 4 * SKINNY_TILE)[lane_index() / 4];
        const uint32_t words[] = {four.x, four.y, four.z, four.w};
        UNROLL
        for (int i = 0; i < ROWS; i++)
            codes[i] = permute(words[i], 0, 0x4440 + (k < large.k ? (k >> shift) % 4 : 4));
    }

  private:
    const operand &large;
    const Share &share;
    const uint32_t place;
    const uint8_t *const row;
};
