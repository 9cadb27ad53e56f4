"""The host code includes no CUDA header, so what it declares is compared with NVIDIA's here."""

import re

import pytest

from support import CUDA_HOME, ROOT, compile_cuda

# Each file of static assertions, and the headers whose constants it must cover.
COVERED_HEADERS = {
    "abi_codes": ["kernels/types.h", "shim/problem.h"],
    "abi_cublas": ["shim/cublas_abi.h"],
    "abi_driver": ["shim/driver.h"],
}

# cuBLAS gives the first two in comments alone, and has the others only in version 12.
NAMELESS = re.compile(r"DEFAULT_ALIGNMENT|TYPE_UNSET|MATMUL_ATOMIC_SYNC_\w+")


def toolkit_version():
    header = (CUDA_HOME / "include/cuda.h").read_text()
    return int(re.search(r"#define CUDA_VERSION (\d+)", header)[1])


def enumerators(header):
    code = re.sub(r"/\*.*?\*/", "", (ROOT / header).read_text(), flags=re.DOTALL)
    bodies = re.findall(r"\benum\s*\w*\s*\{(.*?)\}", code, flags=re.DOTALL)
    return {
        name for body in bodies for name in re.findall(r"(?:^|,)\s*([A-Z]\w+)\s*(?=[=,]|$)", body)
    }


@pytest.mark.parametrize("name", COVERED_HEADERS)
def test_declarations_match_nvidias(name):
    if toolkit_version() < 13000:
        pytest.skip("the headers before CUDA 13 lack some of what we declare")
    assert compile_cuda(f"{name}.o", [f"tests/host/{name}.cpp"], ["-c"]).exists()


@pytest.mark.parametrize("name", COVERED_HEADERS)
def test_every_constant_is_compared(name):
    declared = set().union(*map(enumerators, COVERED_HEADERS[name]))
    compared = re.findall(r"SAME_VALUE\(\s*(\w+)", (ROOT / f"tests/host/{name}.cpp").read_text())
    assert declared
    missing = {name for name in declared - set(compared) if not NAMELESS.fullmatch(name)}
    assert not missing, f"add these to tests/host/{name}.cpp"
