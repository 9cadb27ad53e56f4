import dataclasses

import numpy as np

import formats
from layouts import blocks, round_up

GUARD_BYTES = 1024
POISON = 0xFF  # NaN in every format that has one, so a stray read shows in the result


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
