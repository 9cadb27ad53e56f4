"""Checks the rules of TCSHIM_MODE=fast: times cuBLAS and our kernels on seeded random shapes.

Exits with 1 if a speed rule takes a call that we run over 5% slower, or if a call cannot be timed.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

import timers
from gemms import WORKSPACE_BYTES, Gemm
from timers import Row, Timer, Timing

GRAPH_US = 400
LARGEST = 16384
SLOWEST_TAKEN, FASTEST_LEFT = 1.05, 1.5
TYPES = [("i8", "i32")] * 3 + [("i8", "f32"), ("f16", "f16"), ("bf16", "bf16")]

COLUMNS = "{verdict:16}{case:17}{shape:>18}{cublas_us:>12}{ours_us:>12}{speed_up:>9}  {fast_rule}"
HEADINGS = {
    **{"verdict": "", "case": "", "shape": "m x n x k", "cublas_us": "cuBLAS, us"},
    **{"ours_us": "ours, us", "speed_up": "speed-up", "fast_rule": "rule"},
}


def random_size(rng: random.Random, multiples: tuple[int, ...]) -> int:
    """Half are over 950: uniform logarithms would give mostly calls too small for any rule."""
    size, multiple = int(LARGEST ** (rng.random() ** 0.5)), rng.choice(multiples)
    return size if size < 8 else -(-size // multiple) * multiple


def random_gemm(rng: random.Random) -> Gemm:
    inputs, output = rng.choice(TYPES)
    # cuBLAS takes INT8 only with leading dimensions that 4 divides, and 16-bit types with any.
    multiples = (1, 4, 4, 8, 16, 16, 128) if inputs == "i8" else (1, 1, 2, 4, 8, 64)
    m, n, k = (random_size(rng, multiples) for _ in range(3))
    call = "cublasGemmEx" if output == "f32" or rng.random() < 0.5 else "cublasLtMatmul"
    # torch._int_mm offers no workspace.
    workspace = 0 if (output, call) == ("i32", "cublasLtMatmul") else WORKSPACE_BYTES
    layout = rng.choice(("NN", "NT", "TN", "TT"))
    return Gemm(m, n, k, inputs, output, layout, call=call, workspace=workspace)


def random_gemms(count: int, seed: int) -> list[Gemm]:
    rng = random.Random(seed)
    return [random_gemm(rng) for _ in range(count)]


def verdict(cublas: Timing, ours: Timing) -> str:
    """Calls that cuBLAS refuses or gets wrong are ours in the default mode too, at any speed."""
    if not ours or cublas.outcome not in ("timed", "refused"):
        return "not timed"
    if not cublas or (cublas.fast_rule and not cublas.fast_rule.startswith("slow-")):
        return "rescued"
    if cublas.fast_rule:
        return "taken, slower" if ours.us > SLOWEST_TAKEN * cublas.us else "taken"
    return "left, faster" if cublas.us > FASTEST_LEFT * ours.us else "left"


def measure(gemms: Iterable[Gemm], cublas_timer: Timer, our_timer: Timer) -> Iterator[Row]:
    for gemm in gemms:
        cublas, ours = cublas_timer.time(gemm), our_timer.time(gemm)
        yield {
            "verdict": verdict(cublas, ours),
            "case": f"{gemm.inputs} to {gemm.output} {gemm.layout}",
            "shape": gemm.shape,
            "cublas_us": str(cublas),
            "ours_us": str(ours),
            "speed_up": timers.speed_up(ours, cublas),
            "fast_rule": cublas.fast_rule,
            "kernel": ours.kernel,
            "line": gemm.line(),
        }


def main() -> int:
    parser = timers.argument_parser(__doc__)
    parser.add_argument("--count", type=int, default=300, help="the number of shapes (300)")
    parser.add_argument(
        "--seed", type=int, default=4, help="the rules were set on 0 to 3 and 5 (4)"
    )
    options = parser.parse_args()

    gemms = random_gemms(options.count, options.seed)
    cublas, ours = timers.cublas_and_ours(options.build, GRAPH_US)
    machine = timers.describe_machine(cublas, ours)
    print(COLUMNS.format_map(HEADINGS))
    verdicts: Counter[str] = Counter()
    for row in timers.recorded(measure(gemms, cublas, ours), options.csv, machine):
        verdicts[row["verdict"]] += 1
        if row["verdict"] not in ("taken", "left", "rescued"):
            print(COLUMNS.format_map(row), flush=True)
    print("; ".join(f"{count} {name}" for name, count in verdicts.most_common()))
    return 1 if verdicts["taken, slower"] or verdicts["not timed"] else 0


if __name__ == "__main__":
    sys.exit(main())
