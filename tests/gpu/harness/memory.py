import dataclasses

import numpy as np

from . import formats

GUARD_BYTES = 1024
POISON = 0xFF  # NaN in every format that has one, so a stray read shows in the result


def blocks(count, block):
    return -(-count // block)


def round_up(count, block):
    return blocks(count, block) * block


@dataclasses.dataclass
class Tensor:
    """Elements of one type, scattered over a stretch of the image."""

    type: str
    start: int  # bytes into the image
    size: int  # bytes
    address: int
    places: np.ndarray  # each element's offset, in elements
    padding: np.ndarray | None = None  # more offsets that a writer may overwrite

    def _unpack(self, image):
        stretch = image[self.start : self.start + self.size]
        bits = formats.FORMATS[self.type].bits
        if bits >= 8:
            return stretch.view(formats.code_type(self.type))
        return (stretch[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & 2**bits - 1).ravel()

    def _store(self, image, places, codes):
        unpacked = self._unpack(image)
        unpacked[places] = codes
        bits = formats.FORMATS[self.type].bits
        if bits < 8:
            fields = unpacked.reshape(-1, 8 // bits) << np.arange(0, 8, bits, dtype=np.uint8)
            image[self.start : self.start + self.size] = fields.sum(axis=1)

    def read(self, image):
        return formats.decode(self.type, self._unpack(image)[self.places])

    def write(self, image, values):
        self._store(image, self.places, formats.encode(self.type, values))

    def copy(self, source, target):
        for places in (self.places, self.padding):
            if places is not None:
                self._store(target, places, self._unpack(source)[places])


class Memory:
    """What device memory is to hold from `base` on. All that no tensor owns is poison."""

    def __init__(self, base):
        self.base = base
        self.image = np.full(GUARD_BYTES, POISON, np.uint8)

    def reserve(self, size, shift=0, fill=POISON):
        start = round_up(self.image.size, 256) + shift
        grown = np.full(start + size + GUARD_BYTES, POISON, np.uint8)
        grown[: self.image.size] = self.image
        grown[start : start + size] = fill
        self.image = grown
        return start

    def add(self, type, places, values=None, *, padding=None, shift=0, fill=POISON):
        bits = formats.FORMATS[type].bits
        count = 1 + int(max(x.max(initial=0) for x in (places, padding) if x is not None))
        size = blocks(count * bits, 8)
        start = self.reserve(size, shift * blocks(bits, 8), fill)
        tensor = Tensor(type, start, size, self.base + start, places, padding)
        if values is not None:
            tensor.write(self.image, values)
        return tensor

    def add_pointers(self, addresses):
        data = np.array(addresses, np.uint64).view(np.uint8)
        return self.base + self.reserve(data.size, fill=data)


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
