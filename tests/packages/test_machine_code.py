"""The kernels of every target, as `make` and `make dist` compiled them."""

import functools
import itertools
import re
import struct

import pytest

from installed import run
from support import BUILD, fetched, require

OWN, DIST = BUILD, BUILD / "for-dist"
MOST_STACK_BYTES = 128
# It has 128 registers, and a step of hundreds of instructions. Some toolkits need a few more.
MOST_SKINNY_SPILLS = 8


def pairs(form, *types):
    return {form.format(a, b) for a, b in itertools.product(types, repeat=2)}


INT8 = pairs("IMMA.16832.{}.{}", "S8", "U8")
HALVES = {"HMMA.16816.F32", "HMMA.16816.F32.BF16"}
PORTABLE = INT8 | HALVES | {"HMMA.1688.F32.TF32"}
TURING = pairs("IMMA.8816.{}.{}", "S8", "U8") | {"HMMA.1688.F32"}
AMPERE = PORTABLE | pairs("IMMA.16864.{}.{}", "S4", "U4")
AMPERE |= {"BMMA.168256.AND.POPC", "BMMA.168256.XOR.POPC"}

# Where a GPU lacks an instruction, the assembler may emulate it with others, and say nothing.
INSTRUCTIONS = {
    "mma_sm70.70": {"HMMA.884.F32.F32.STEP0"},
    "mma_sm75.75": TURING | pairs("IMMA.8832.{}.{}", "S4", "U4") | {"BMMA.88128.XOR.POPC"},
    "mma_sm86.80": AMPERE,
    "mma_sm89.89": AMPERE | pairs("QMMA.16832.F32.{}.{}", "E4M3", "E5M2"),
    "mma_sm120.120f": PORTABLE
    | pairs("QMMA.SF.16832.F32.{}.{}.E8", "E4M3", "E5M2")
    | {"OMMA.SF.16864.F32.E2M1.E2M1.E8", "OMMA.SF.16864.F32.E2M1.E2M1.UE4M3.4X"},
    **{f"mma_portable.{target}": PORTABLE for target in ("100", "110", "120")},
    "wgmma.90a": pairs("IGMMA.64x128x32.{}.{}", "S8", "U8")
    | pairs("QGMMA.64x128x32.F32.{}.{}", "E4M3", "E5M2")
    | {"HGMMA.64x128x16.F32", "HGMMA.64x128x16.F32.BF16", "HGMMA.64x128x8.F32.TF32"}
    | {"BGMMA.64x128x256.AND.POPC"},
    "skinny.75": TURING,
    **{f"skinny.{target}": INT8 | HALVES for target in ("80", "90a", "100", "110", "120")},
}
PARTS = [
    *INSTRUCTIONS,
    *(
        f"{source}.{target}"
        for source in ("pack", "finish", "reductions")
        for target in ("70", "75", "80", "90a", "100", "110", "120")
    ),
]
FIRST_TOOLKIT = {"70": 112, "75": 112, "80": 112, "89": 124, "90a": 124}
FIRST_TOOLKIT |= {"100": 128, "120": 128, "120f": 129, "110": 130}


def target_of(part):
    return part.partition(".")[2]


def in_both_builds(parts):
    """CUDA 13 has no sm_70, so only the release is sure to have it."""
    cases = [pytest.param(DIST, part, id=f"dist-{part}") for part in parts]
    cases += [pytest.param(OWN, part, id=part) for part in parts if target_of(part) != "70"]
    return pytest.mark.parametrize(("build", "part"), cases)


@functools.cache
def dump(option, build, part):
    """Neither release of cuobjdump reads both the oldest target and the newest."""
    cubin = build / f"kernels/{part}.cubin"
    require(cubin.exists(), "this target was not built")
    tools = fetched("cuda-13.0" if target_of(part) == "110" else "cuda-12.9") / "bin"
    return run(tools / "cuobjdump", option, cubin, PATH=tools).stdout


def by_kernel(text):
    _, *pieces = re.split(r"Function (?:: )?(\w+)", text)
    assert pieces, text
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def resource(name, build, part):
    usages = by_kernel(dump("-res-usage", build, part))
    return {kernel: int(re.search(rf"{name}:(\d+)", text)[1]) for kernel, text in usages.items()}


def spills_in_tensor_loop(code):
    """How often the smallest loop around a tensor instruction touches local memory, at most."""

    def find(instruction):
        return re.findall(rf"/\*([0-9a-f]+)\*/ [^;]*?\b{instruction}", code)

    branches = [(int(to, 16), int(at, 16)) for at, to in find(r"BRA\b[^;]*0x(\w+)")]
    loops = sorted((range(to, at) for to, at in branches if to < at), key=len)
    innermost = {next((x for x in loops if int(at, 16) in x), ()) for at in find(r"[A-Z]+MMA\.")}
    spills = [int(at, 16) for at in find(r"(?:LDL|STL)\b")]
    return max((sum(at in loop for at in spills) for loop in innermost), default=0)


@in_both_builds(INSTRUCTIONS)
def test_main_loops_use_their_tensor_instructions(build, part):
    code = by_kernel(dump("-sass", build, part))
    used = {kernel: re.findall(r"\b[A-Z]+MMA\.[\w.]+", text) for kernel, text in code.items()}
    assert INSTRUCTIONS[part] - set().union(*used.values()) == set()
    # A kernel that its family has no use for is empty, and so stores nothing.
    assert [kernel for kernel, text in code.items() if "STG" in text and not used[kernel]] == []
    # When the assembler gives up on overlapping wgmma, it makes each one signal a barrier.
    assert [
        kernel
        for kernel, text in code.items()
        if 0 < len(used[kernel]) <= len(re.findall("GMMA.*gsb0", text))
    ] == []


@in_both_builds(INSTRUCTIONS)
def test_main_loops_do_not_spill(build, part):
    code = by_kernel(dump("-sass", build, part))
    allowed = MOST_SKINNY_SPILLS if part.startswith("skinny") else 0
    assert [kernel for kernel, text in code.items() if spills_in_tensor_loop(text) > allowed] == []


@in_both_builds(PARTS)
def test_little_is_kept_in_local_memory(build, part):
    """A few words may wait there outside the loops, but not the arguments or the sums."""
    sizes = resource("STACK", build, part)
    assert {kernel: size for kernel, size in sizes.items() if size > MOST_STACK_BYTES} == {}


@in_both_builds(PARTS)
def test_static_shared_memory_fits(build, part):
    """Any GPU gives a block 48 KiB. The tiled main loops ask for all that it has, dynamically."""
    reserved = 1024 if int(target_of(part).rstrip("af")) >= 90 else 0
    limit = 0 if "mma" in part else 48 * 1024
    assert max(resource("SHARED", build, part).values()) <= reserved + limit


@pytest.mark.parametrize("part", PARTS)
def test_a_release_has_each_target_from_its_first_toolkit(part):
    toolkit = re.search(r"toolkit=([\d.]+)", dump("-elf", DIST, part))[1]
    assert int(toolkit.replace(".", "")) == FIRST_TOOLKIT[target_of(part)]


def test_a_release_is_compressed_in_the_way_that_old_drivers_read():
    """CUDA 13 marks its own way with another flag."""
    old_way, any_way = 0x2000, 0xA000
    library = DIST / "libtcshim.so"
    require(library.exists(), "needs `make dist`")
    fatbins = [path.read_bytes() for path in DIST.glob("kernels/*.fatbin")]
    assert len(fatbins) == len({part.partition(".")[0] for part in PARTS})
    for fatbin in fatbins:
        assert fatbin in library.read_bytes()
        (flags_of_first_part,) = struct.unpack_from("<Q", fatbin, 56)
        assert flags_of_first_part & any_way == old_way


@pytest.mark.parametrize("build", [OWN, DIST], ids=["own", "dist"])
def test_the_library_is_under_30_mb(build):
    require((build / "libtcshim.so").exists(), "needs `make dist`")
    assert (build / "libtcshim.so").stat().st_size < 30e6
