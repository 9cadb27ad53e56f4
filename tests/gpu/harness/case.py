import dataclasses
import itertools

INTEGERS = ("i8", "u8", "i4", "u4")
NARROW_FLOATS = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1")


@dataclasses.dataclass
class Case:
    """One GEMM. A type left empty is the one that a caller would expect."""

    shape: tuple = (136, 72, 200)  # m, n, k
    api: str = "lt"  # lt (heuristic first), lt_direct, ex, ex_64, strided, batched
    a: str = "i8"
    b: str = ""
    c: str = ""
    d: str = ""
    compute: str = ""
    scalars: str = ""
    op: str = "TN"
    orders: tuple = ("col", "col", "col")  # of A, of B, and of C and D

    pad: int = 0  # elements added to every ld
    shift: int = 0  # elements (bytes, for sub-byte types) by which every matrix is misaligned
    batch: int = 1
    gap: int = 0  # elements between batch entries
    batching: str = "strided"  # or pointers, interleaved, shared_a, shared_b, shared_c
    c_place: str = ""  # in_place, apart, broadcast (ldc = 0) or null

    alpha: float = 1
    beta: float = 0
    pointer_mode: str = "host"
    a_scale: str = ""
    b_scale: str = ""
    c_scale: str = ""
    d_scale: str = ""
    d_out_scale: str = ""
    amax: bool = False

    epilogue: str = "default"
    bias: str = ""
    aux: str = ""
    aux_scale: str = ""
    aux_amax: bool = False

    fast: bool = False
    sm_count: int = 0
    workspace: int = 32 << 20
    graph: bool = False

    data: str = "random"  # or largest, ones, small, codes_a, codes_b, nan, infinity
    a_exponents: tuple = tuple(range(123, 130))  # the UE8M0 codes to draw from
    b_exponents: tuple = tuple(range(123, 130))
    exact: bool = False  # the data is such that only the conversion to D rounds

    def __post_init__(self):
        self.name = "-".join(
            f"{field.name}={'x'.join(map(str, value)) if isinstance(value, tuple) else value}"
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) != field.default
        )
        self.m, self.n, self.k = self.shape
        self.b = self.b or self.a
        integer_inputs = {self.a, self.b} <= {*INTEGERS, "b1"}
        self.d = self.d or ("i32" if integer_inputs else "f32")
        self.compute = self.compute or ("32i" if integer_inputs and self.d == "i32" else "32f")
        self.scalars = self.scalars or {"16f": "f16", "32f": "f32"}.get(self.compute[:3], "i32")
        self.is_lt = self.api.startswith("lt")
        self.c = self.c or ("bf16" if self.is_lt and self.d in NARROW_FLOATS else self.d)
        self.c_place = self.c_place or ("in_place" if self.c == self.d else "apart")
        if self.api == "batched":
            self.batching = "pointers"


def cases(**fields):
    """Every combination of the fields that are given as lists."""
    choices = [value if isinstance(value, list) else [value] for value in fields.values()]
    return [Case(**dict(zip(fields, row, strict=True))) for row in itertools.product(*choices)]
