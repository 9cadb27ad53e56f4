"""Where cuBLAS keeps each element of a matrix, and each block scale."""

import numpy as np


def blocks(count, block):
    return -(-count // block)


def round_up(count, block):
    return blocks(count, block) * block


def lines_of(order, rows, columns):
    """How many stretches lie ld apart, and the least ld."""
    if order in ("col", "row"):
        return (columns, rows) if order == "col" else (rows, columns)
    tile_rows = {"col32": 1, "col4_4r2_8c": 8, "col32_2r_4r4": 32}[order]
    return blocks(columns, 32), 32 * round_up(rows, tile_rows)


def matrix_places(order, rows, columns, ld):
    r, c = np.ogrid[:rows, :columns]
    if order == "col":
        return r + c * ld
    if order == "row":
        return r * ld + c
    tile, c = c // 32 * ld, c % 32
    if order == "col32":
        return tile + 32 * r + c
    if order == "col4_4r2_8c":
        return tile + 256 * (r // 8) + 128 * (r % 2) + 16 * (c // 4) + 4 * (r % 8 // 2) + c % 4
    return tile + 1024 * (r // 32) + 32 * (8 * (r % 8 // 2) + 2 * (r % 32 // 8) + r % 2) + c


def tiled_scale_places(entries, outer, block_count):
    """Whole tiles of 128 outer indices by 4 blocks, indexed by (entry, outer, block)."""
    shape = entries, blocks(outer, 128), blocks(block_count, 4), 32, 4, 4
    stored = np.arange(np.prod(shape)).reshape(shape)
    return stored.transpose(0, 1, 4, 3, 2, 5).reshape(entries, shape[1] * 128, shape[2] * 4)
