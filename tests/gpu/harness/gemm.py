import enum
import struct
import zlib
from types import SimpleNamespace

import numpy as np

import formats
from formats import FORMATS
from layouts import blocks, lines_of, matrix_places, round_up, tiled_scale_places

from .case import NARROW_FLOATS
from .memory import POISON, Memory

ORDERS = ["col", "row", "col32", "col4_4r2_8c", "col32_2r_4r4"]
SCALE_MODES = ["scalar", "vec16", "vec32", "outer", "vec128", "blk128", "per_batch"]
POINTER_MODES = ["host", "device", "vectors", "vector_zero", "vector_host"]
BYTE_SCALES = {"vec16": ("e4m3", 16), "vec32": ("ue8m0", 32)}
COMPUTES = {
    **{"16f": 64, "16f_pedantic": 65, "32f": 68, "32f_pedantic": 69, "32i": 72, "32i_pedantic": 73},
    **{"32f_fast_16f": 74, "32f_fast_16bf": 75, "32f_fast_tf32": 77, "xor": 126, "and": 127},
}
EPILOGUES = {
    **{"default": 1, "bias": 4, "bgrada": 256, "bgradb": 512},
    **{"relu": 2, "relu_bias": 6, "relu_aux": 130, "relu_aux_bias": 134},
    **{"gelu": 32, "gelu_bias": 36, "gelu_aux": 160, "gelu_aux_bias": 164},
    **{"drelu": 136, "drelu_bgrad": 152, "dgelu": 192, "dgelu_bgrad": 208},
}


class Attribute(enum.Enum):
    """Of the matmul descriptor: its number, and its type as `struct` writes it."""

    EPILOGUE = 7, "i"
    BIAS_POINTER = 8, "Q"
    BIAS_BATCH_STRIDE = 10, "q"
    AUX_POINTER = 11, "Q"
    AUX_LD = 12, "q"
    AUX_BATCH_STRIDE = 13, "q"
    ALPHA_VECTOR_BATCH_STRIDE = 14, "q"
    SM_COUNT_TARGET = 15, "i"
    A_SCALE_POINTER = 17, "Q"
    B_SCALE_POINTER = 18, "Q"
    C_SCALE_POINTER = 19, "Q"
    D_SCALE_POINTER = 20, "Q"
    AMAX_D_POINTER = 21, "Q"
    AUX_DATA_TYPE = 22, "i"
    AUX_SCALE_POINTER = 23, "Q"
    AUX_AMAX_POINTER = 24, "Q"
    FAST_ACCUM = 25, "b"
    BIAS_DATA_TYPE = 26, "i"
    A_SCALE_MODE = 31, "i"
    B_SCALE_MODE = 32, "i"
    C_SCALE_MODE = 33, "i"
    D_SCALE_MODE = 34, "i"
    AUX_SCALE_MODE = 35, "i"
    D_OUT_SCALE_POINTER = 36, "Q"
    D_OUT_SCALE_MODE = 37, "i"


def default_bias_type(case):
    if case.a in NARROW_FLOATS:
        return "f16" if case.c == "f16" else "bf16"
    return "f32" if case.d == "i8" else case.d


class Gemm:
    """The operands of a case, in memory from `base` on, and the call that multiplies them.

    The values that the oracle needs are float64 arrays that broadcast against (batch, m, k) for A,
    (batch, n, k) for B and (batch, m, n) for the rest. `outputs` holds all that may be written.
    """

    def __init__(self, case, base):
        self.case = case
        self.rng = np.random.default_rng(zlib.crc32(case.name.encode()))
        self.memory = Memory(base)
        self.outputs = {}
        self.call = SimpleNamespace(
            **{key: getattr(case, key) for key in ("api", "m", "n", "k", "batch")},
            workspace=case.workspace,
            graph=case.graph,
            transa="NTC".index(case.op[0]),
            transb="NTC".index(case.op[1]),
            compute=COMPUTES[case.compute],
            scalar_type=FORMATS[case.scalars].cuda_type,
            pointer_mode=POINTER_MODES.index(case.pointer_mode),
            attributes={},
        )
        self.set("EPILOGUE", EPILOGUES[case.epilogue])
        self.set("FAST_ACCUM", case.fast)
        self.set("SM_COUNT_TARGET", case.sm_count)

        self.a = self._add_input("a", case.m, case.orders[0], transposed=case.op[0] != "N")
        self.b = self._add_input("b", case.n, case.orders[1], transposed=case.op[1] == "N")
        self._add_c_and_d()
        self._add_scalars()
        self._add_scales()
        self._add_bias()
        self._add_aux()

    def set(self, name, value):
        number, layout = Attribute[name].value
        self.call.attributes[number] = struct.pack(layout, value)

    def _entries(self, name):
        return 1 if self.case.batching == f"shared_{name}" else self.case.batch

    def _add_matrix(self, name, rows, columns, order, broadcast=False):
        case, type = self.case, getattr(self.case, name)
        lines, least_ld = lines_of(order, rows, columns)
        ld = max(least_ld, 1) + case.pad
        stride = ld * lines + case.gap
        slots = np.arange(self._entries(name))
        if case.batching == "interleaved":
            stride, ld = ld, ld * case.batch
        elif case.batching == "pointers":
            stride = round_up(stride, blocks(8, FORMATS[type].bits))
            slots = self.rng.permutation(slots)
        elif case.batching == f"shared_{name}":
            stride = 0
        ld = 0 if broadcast else ld

        starts = slots[:, None, None] * stride
        tiled = order not in ("col", "row")
        whole_tiles = starts + matrix_places("col", least_ld, lines, ld) if tiled else None
        places = starts + matrix_places(order, rows, columns, ld)
        tensor = self.memory.add(type, places, padding=whole_tiles, shift=case.shift)

        argument = SimpleNamespace(address=tensor.address, type=FORMATS[type].cuda_type)
        vars(argument).update(rows=rows, columns=columns, ld=ld, stride=stride)
        vars(argument).update(order=ORDERS.index(order), batch_mode=0)
        if case.batching == "pointers":
            addresses = tensor.address + slots * stride * FORMATS[type].bits // 8
            vars(argument).update(
                address=self.memory.add_pointers(addresses), batch_mode=1, stride=0
            )
        setattr(self.call, name, argument)
        return tensor

    def _input_values(self, name, shape):
        data, type = self.case.data, getattr(self.case, name)
        if data in ("ones", "largest"):
            return np.full(shape, 1 if data == "ones" else formats.limits(type)[1])
        if data == "small":
            return self.rng.integers(-3, 4, shape)
        if data == f"codes_{name}":  # one to a row, so that no code hides behind a larger one
            values, row = np.zeros(shape), np.arange(shape[1])
            values[:, row, row % shape[2]] = formats.decode(type, row % formats.code_count(type))
            return values
        values = formats.random_values(type, shape, self.rng)
        if data in ("nan", "infinity"):
            special = np.nan if data == "nan" else np.inf
            values[0, 0, -1], values[-1, -1, 0] = special, -special
        return values

    def _add_input(self, name, outer, order, transposed):
        case = self.case
        stored_shape = (case.k, outer) if transposed else (outer, case.k)
        tensor = self._add_matrix(name, *stored_shape, order)
        if transposed:
            tensor.places = tensor.places.swapaxes(1, 2)
        tensor.write(self.memory.image, self._input_values(name, tensor.places.shape))
        return tensor.read(self.memory.image)

    def _add_c_and_d(self):
        case = self.case
        c = self.outputs["d"] = self._add_matrix("d", case.m, case.n, case.orders[2])
        if case.c_place == "in_place":
            self.call.c = self.call.d
        else:
            c = self._add_matrix("c", case.m, case.n, case.orders[2], case.c_place == "broadcast")
        if case.c_place == "null":
            self.call.c.address = 0
        if case.beta != 0:  # else C stays poison
            c.write(self.memory.image, formats.random_values(case.c, c.places.shape, self.rng))
        self.c = c.read(self.memory.image) if case.beta != 0 else 0.0

    def _add_scalar(self, name, place):
        case = self.case
        value = formats.rounded(case.scalars, [[[getattr(case, name)]]])
        places = np.zeros((1, 1, 1), int)
        if place == "vector":
            stride = case.m + 3 if case.pointer_mode == "vector_host" and case.batch > 1 else 0
            self.set("ALPHA_VECTOR_BATCH_STRIDE", stride)
            places = np.arange(case.batch if stride else 1)[:, None, None] * stride
            places = places + np.arange(case.m)[:, None]
            value = formats.rounded(case.scalars, value * self.rng.integers(-2, 4, places.shape))

        if place in ("device", "vector"):
            argument = self.memory.add(case.scalars, places, value).address
        else:
            argument = formats.encode(case.scalars, value).tobytes() if place == "host" else None
        setattr(self.call, name, argument)
        return value

    def _add_scalars(self):
        alpha_place, beta_place = {
            "host": ("host", "host"),
            "device": ("device", "device"),
            "vectors": ("vector", "vector"),
            "vector_zero": ("vector", "null"),
            "vector_host": ("vector", "host"),
        }[self.case.pointer_mode]
        self.alpha = self._add_scalar("alpha", alpha_place)
        self.beta = self._add_scalar("beta", beta_place)

    def _add_byte_scales(self, name, mode, outer, inner, fill):
        type, block = BYTE_SCALES[mode]
        tiles = tiled_scale_places(self._entries(name), outer, blocks(inner, block))
        places = tiles[:, :outer, : blocks(inner, block)]
        return self.memory.add(type, places, padding=tiles, fill=fill)

    def _scale_values(self, name, mode, shape):
        if mode != "vec32":
            return self.rng.uniform(0.25, 2, shape)
        exponents = self.case.b_exponents if name == "b" else self.case.a_exponents
        return formats.decode("ue8m0", self.rng.choice(exponents, shape))

    def _add_scale(self, name, outer, inner):
        """Returns the factor of each element, indexed by (batch, outer, inner)."""
        mode = getattr(self.case, f"{name}_scale")
        if not mode:
            return np.ones((1, 1, 1))
        entries, outer_block, inner_block = self._entries(name), 1, 128
        count = blocks(inner, 128)
        if mode in BYTE_SCALES:
            inner_block = BYTE_SCALES[mode][1]
            tensor = self._add_byte_scales(name, mode, outer, inner, fill=0)
        else:
            if mode == "vec128":
                places = numbered(entries, count, outer).swapaxes(1, 2)
            elif mode == "blk128":
                outer_block = 128
                places = numbered(entries, blocks(outer, 128), round_up(count, 4))[:, :, :count]
            else:
                entries = self.case.batch if mode == "per_batch" else 1
                places = numbered(entries, outer if mode == "outer" else 1, 1)
                inner_block = 1
            tensor = self.memory.add("f32", places)
        tensor.write(self.memory.image, self._scale_values(name, mode, tensor.places.shape))
        self.set(f"{name.upper()}_SCALE_POINTER", tensor.address)
        self.set(f"{name.upper()}_SCALE_MODE", SCALE_MODES.index(mode))
        factors = tensor.read(self.memory.image).repeat(outer_block, 1).repeat(inner_block, 2)
        return factors[:, :outer, :inner]

    def _add_amax(self, name, attribute):
        self.outputs[name] = self.memory.add("f32", numbered(1), [1e30])
        self.set(attribute, self.outputs[name].address)

    def _add_scales(self):
        case = self.case
        self.a_scale = self._add_scale("a", case.m, case.k)
        self.b_scale = self._add_scale("b", case.n, case.k)
        self.c_scale = self._add_scale("c", case.n, case.m).swapaxes(1, 2)
        self.d_scale = self._add_scale("d", 1, 1)
        self.aux_scale = self._add_scale("aux", 1, 1)
        if case.d_out_scale:
            tensor = self._add_byte_scales("d", case.d_out_scale, case.n, case.m, POISON)
            self.outputs["d_out_scale"] = tensor
            self.set("D_OUT_SCALE_POINTER", tensor.address)
            self.set("D_OUT_SCALE_MODE", SCALE_MODES.index(case.d_out_scale))
        if case.amax:
            self._add_amax("amax", "AMAX_D_POINTER")
        if case.aux_amax:
            self._add_amax("aux_amax", "AUX_AMAX_POINTER")

    def _add_bias(self):
        case, self.bias = self.case, 0.0
        if "bias" not in case.epilogue and "bgrad" not in case.epilogue:
            return
        type = case.bias or default_bias_type(case)
        length = case.n if case.epilogue == "bgradb" else case.m
        stride = length + case.gap if case.batch > 1 and case.batching != "shared_c" else 0
        places = np.arange(case.batch)[:, None] * stride + np.arange(length)
        if "bgrad" in case.epilogue:
            tensor = self.outputs["gradient"] = self.memory.add(type, places, shift=case.shift)
        else:
            values = 4 * formats.random_values(type, places.shape, self.rng)
            tensor = self.memory.add(type, places, values, shift=case.shift)
            self.bias = tensor.read(self.memory.image)[:, :, None]
        self.set("BIAS_POINTER", tensor.address)
        self.set("BIAS_BATCH_STRIDE", stride)
        if case.bias:
            self.set("BIAS_DATA_TYPE", FORMATS[type].cuda_type)

    def _add_aux(self):
        case = self.case
        is_input = case.epilogue.startswith(("drelu", "dgelu"))
        if not is_input and "aux" not in case.epilogue:
            return
        is_mask = "relu" in case.epilogue
        type = "b1" if is_mask else case.aux or case.d
        ld = round_up(case.m + case.pad, 128 if is_mask else 8)
        places = numbered(case.batch, case.n, ld).swapaxes(1, 2)
        tensor = self.memory.add(type, places[:, : case.m], padding=places if is_mask else None)
        if is_input:
            values = formats.random_values(type, tensor.places.shape, self.rng)
            tensor.write(self.memory.image, values)
            self.aux = tensor.read(self.memory.image)
        else:
            self.outputs["aux"] = tensor
        self.set("AUX_POINTER", tensor.address)
        self.set("AUX_LD", ld)
        self.set("AUX_BATCH_STRIDE", ld * case.n if case.batch > 1 else 0)
        if case.aux:
            self.set("AUX_DATA_TYPE", FORMATS[type].cuda_type)


def numbered(*shape):
    return np.arange(np.prod(shape)).reshape(shape)
