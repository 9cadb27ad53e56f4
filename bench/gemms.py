"""A GEMM call, described briefly, and its line in the log's format."""

from dataclasses import dataclass, replace

WORKSPACE_BYTES = 32 << 20  # what NVIDIA recommends for Hopper
INTEGER_TYPES = ("i8", "i4", "b1")
OUTPUT_OF_BEST_FORM = {"i8": "i32", "e4m3": "bf16", "bf16": "bf16"}


@dataclass(frozen=True)
class Gemm:
    m: int
    n: int
    k: int
    inputs: str = "i8"
    output: str = "i32"
    layout: str = "TN"
    scale: str = ""  # the scale mode of both A and B
    popcount: str = ""  # "and" or "xor"
    call: str = "cublasLtMatmul"
    workspace: int = WORKSPACE_BYTES

    @property
    def shape(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    def tops(self, microseconds: float) -> float:
        return 2e-6 * self.m * self.n * self.k / microseconds

    def best_form(self, inputs: str) -> "Gemm":
        """The same work as cuBLAS likes it: TN, with leading dimensions that 16 divides."""
        m, k = (-(-size // 16) * 16 for size in (self.m, self.k))
        form = Gemm(m, self.n, k, inputs, OUTPUT_OF_BEST_FORM[inputs])
        return replace(form, scale="scalar") if inputs == "e4m3" else form

    def line(self) -> str:
        transa, transb = self.layout[0], self.layout[1]
        is_exact = self.inputs in INTEGER_TYPES and self.output == "i32"
        compute = f"{self.popcount}_popc" if self.popcount else "32i" if is_exact else "32f"
        scales = (f"{x}_scale={self.scale} {x}_scale_align=16" for x in "ab" if self.scale)
        pairs = (
            f"call={self.call} m={self.m} n={self.n} k={self.k} transa={transa} transb={transb}",
            f"a={self.inputs} b={self.inputs} c={self.output} d={self.output}",
            f"lda={self.k if transa == 'T' else self.m} ldb={self.n if transb == 'T' else self.k}",
            f"ldc={self.m} ldd={self.m} compute={compute} scalars={'i32' if is_exact else 'f32'}",
            *scales,
            f"workspace={self.workspace}",
        )
        return " ".join(pairs)
