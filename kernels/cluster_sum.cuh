/* Adds the sums of a cluster's blocks, which have shared k. */
#pragma once

#include "hopper.cuh"

/* Each warp's sums go to one block, which adds them in a fixed order. True in that block. `ring` is
 * shared memory that the cluster has finished with once every warp has come here. */
template <typename Sums>
DEVICE bool add_across_cluster(Sums &sums, bool integers, uint32_t warp, uint32_t ring) {
    constexpr int COUNT = sizeof sums.strips / 4, WARP_BYTES = 32 * sizeof sums.strips;
    auto &words = reinterpret_cast<uint32_t(&)[COUNT]>(sums.strips);
    const uint32_t blocks = gridDim.y, owner = warp % blocks;
    const uint32_t parts = ring + (warp - owner) * WARP_BYTES + 16 * lane_index();

    cluster_sync();
    UNROLL
    for (int i = 0; i < COUNT; i += 4)
        store_at(parts + blockIdx.y * WARP_BYTES + 128 * i, owner, &words[i]);
    cluster_exchange();
    if (owner != blockIdx.y)
        return false;

    sums.clear();
    ROLLED
    for (uint32_t block = 0; block < blocks; block++) {
        const uint4 *const part =
            static_cast<uint4 *>(__cvta_shared_to_generic(parts + block * WARP_BYTES));
        UNROLL
        for (int i = 0; i < COUNT; i += 4) {
            const uint4 four = part[8 * i];
            const uint32_t added[] = {four.x, four.y, four.z, four.w};
            UNROLL
            for (int j = 0; j < 4; j++)
                words[i + j] = add_sums(words[i + j], added[j], integers);
        }
    }
    return true;
}
