"""Times our kernels beside cuBLAS's same call and its best form. Packing is part of our time."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import timers
from gemms import Gemm
from timers import Row, Timer, Timing

GRAPH_US = 4000
EX, MX, NV = "cublasGemmEx", "vec32_ue8m0", "vec16_ue4m3"
LARGE, MIDDLE = (8192, 8192, 8192), (4096, 4096, 4096)

# The name, the call, and the input type of the best form.
CASES = [
    ("INT8 TN", Gemm(*LARGE, call=EX), "i8"),
    ("INT8 TN", Gemm(*MIDDLE, call=EX), "i8"),
    ("INT8 TN", Gemm(2048, 2048, 2048, call=EX), "i8"),
    ("INT8 TN", Gemm(1024, 1024, 1024, call=EX), "i8"),
    ("FP8 TN", Gemm(*LARGE, "e4m3", "bf16", scale="scalar"), "e4m3"),
    ("BF16 TN", Gemm(*LARGE, "bf16", "bf16", call=EX), "bf16"),
    ("INT8 NN", Gemm(*LARGE, layout="NN", call=EX), "i8"),
    ("INT8 NT", Gemm(*LARGE, layout="NT", call=EX), "i8"),
    ("INT8 TT", Gemm(*LARGE, layout="TT", call=EX), "i8"),
    ("INT8 NN", Gemm(*MIDDLE, layout="NN", workspace=0), "i8"),
    ("INT8 NN", Gemm(4096, 32, 4096, layout="NN", workspace=0), "i8"),
    ("INT8 TN", Gemm(4097, 4097, 4097, call=EX), "i8"),
    ("INT8 to FP32", Gemm(*MIDDLE, output="f32", call=EX), "i8"),
    ("BF16 TN", Gemm(4097, 4097, 4097, "bf16", "bf16", call=EX), "bf16"),
    ("BF16 TN", Gemm(50257, 4096, 768, "bf16", "bf16", call=EX), "bf16"),
    ("FP8 NN", Gemm(*LARGE, "e4m3", "bf16", "NN", "scalar"), "e4m3"),
    ("FP8 NT", Gemm(*MIDDLE, "e4m3", "bf16", "NT", "scalar"), "e4m3"),
    ("INT4", Gemm(*LARGE, "i4", call=EX), "i8"),
    ("MXFP8", Gemm(*LARGE, "e4m3", "bf16", scale=MX), "bf16"),
    ("MXFP6", Gemm(*LARGE, "e3m2", "bf16", scale=MX), "bf16"),
    ("MXFP4", Gemm(*LARGE, "e2m1", "bf16", scale=MX), "bf16"),
    ("NVFP4", Gemm(*LARGE, "e2m1", "bf16", scale=NV), "bf16"),
    ("MXFP4", Gemm(28672, 1, 8192, "e2m1", "bf16", scale=MX), "bf16"),
    ("NVFP4", Gemm(28672, 16, 8192, "e2m1", "bf16", scale=NV), "bf16"),
    ("1-bit AND", Gemm(8192, 8192, 65536, "b1", popcount="and", call=EX), "i8"),
    ("1-bit XOR", Gemm(8192, 8192, 65536, "b1", popcount="xor", call=EX), "i8"),
]

COLUMNS = (
    "{case:13}{shape:>16}{ours_tops:>9}{cublas_tops:>9}{ours_over_cublas:>8}"
    "{best_tops:>9} {best_inputs:5}{ours_over_best:>7}  {peer:8}{peer_tops:>7}"
)
HEADINGS = {
    **{"case": "TOP/s", "shape": "m x n x k", "ours_tops": "ours", "cublas_tops": "cuBLAS"},
    **{"ours_over_cublas": "ratio", "best_tops": "its best", "best_inputs": "form"},
    **{"ours_over_best": "ratio", "peer": "peer", "peer_tops": ""},
}


def peer_for(gemm: Gemm) -> str:
    if gemm.inputs == "i4" or gemm.popcount == "and":
        return "CUTLASS"
    is_large_mx = gemm.scale == MX and (gemm.m, gemm.n, gemm.k) == LARGE
    return "Triton" if is_large_mx and gemm.inputs in ("e4m3", "e2m1") else ""


def measure(cublas: Timer, ours: Timer, peers: dict[str, Timer]) -> Iterator[Row]:
    time_on_cublas = functools.cache(cublas.time)
    for name, gemm, best_inputs in CASES:
        peer = peer_for(gemm) if peer_for(gemm) in peers else ""
        timings = {
            "ours": ours.time(gemm),
            "cublas": time_on_cublas(gemm),
            "best": time_on_cublas(gemm.best_form(best_inputs)),
            "peer": peers[peer].time(gemm) if peer else Timing(""),
        }
        row = {"case": name, "shape": gemm.shape, "best_inputs": best_inputs, "peer": peer}
        for side, timing in timings.items():
            row[f"{side}_us"] = str(timing)
            row[f"{side}_tops"] = f"{gemm.tops(timing.us):.1f}" if timing else timing.outcome
        for side in ("cublas", "best"):
            row[f"ours_over_{side}"] = timers.speed_up(timings["ours"], timings[side])
        yield row | {"kernel": timings["ours"].kernel, "line": gemm.line()}


def main() -> None:
    parser = timers.argument_parser(__doc__)
    parser.add_argument("--cutlass", action="store_true", help="add CUTLASS for INT4 and 1-bit")
    parser.add_argument("--triton", action="store_true", help="add Triton for MXFP8 and MXFP4")
    options = parser.parse_args()

    cublas, ours = timers.cublas_and_ours(options.build, GRAPH_US)
    peers = {}
    if options.cutlass:
        peers["CUTLASS"] = Timer([*cublas.command, options.build / "bench/cutlass_peer.so"])
    if options.triton:
        peers["Triton"] = Timer([sys.executable, Path(__file__).with_name("triton_peer.py")])

    machine = timers.describe_machine(cublas, ours)
    print(COLUMNS.format_map(HEADINGS))
    for row in timers.recorded(measure(cublas, ours, peers), options.csv, machine):
        print(COLUMNS.format_map(row), flush=True)


if __name__ == "__main__":
    main()
