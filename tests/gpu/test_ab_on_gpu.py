"""A/B and the tcshim command, with the real driver, cuBLAS and kernels."""

import math
import re
import sys

import pytest

import launch
import support

pytestmark = pytest.mark.gpu

LONG_SUM = support.BUILD / "examples/fp16_long_sum"


def tcshim(*arguments, stdin=""):
    environment = support.environment({})
    if arguments[0] != "run":
        folders = [str(support.CUDA_HOME / "lib64"), environment.get("LD_LIBRARY_PATH")]
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    command = support.BUILD / "tcshim", *arguments
    return support.run(command, environment, timeout=300, input=stdin)


def test_native_mode_finds_the_dropped_end_of_k_and_blames_cublas():
    if "is 11520" not in support.run([LONG_SUM]).stdout:
        pytest.skip("this cuBLAS does not have the defect on this GPU")
    done = tcshim("run", "--ab", "--mode", "native", "sh", "-c", '"$0"; true', LONG_SUM)
    assert done.returncode == 1, done.stderr
    assert "is 11520\n" in done.stdout
    assert "cuBLAS wrong: D[0, 0] is 11520 from cuBLAS and 11528 from the reference" in done.stderr


def test_the_default_mode_passes_the_gate():
    done = tcshim("run", "--ab", LONG_SUM)
    assert done.returncode == 0, done.stderr
    assert "1 compared, 0 not compared, 0 gave" in done.stderr


def line(mnk, kind, out, more="", call="cublasLtMatmul", pad=0, compute="32f scalars=f32"):
    m, n, k = mnk
    workspace = "workspace=33554432" * (call == "cublasLtMatmul")
    return (
        f"call={call} m={m} n={n} k={k} transa=T a={kind} b={kind} c={out} d={out} lda={k} "
        f"ldb={k} ldc={m + pad} ldd={m + pad} compute={compute} {workspace} {more}"
    )


SHAPES = [(1, 1, 4096), (64, 48, 32768), (257, 131, 1031), (1024, 768, 768)]
MIDDLE = (256, 128, 2048)
BATCHES = "batch=3 a_stride=524288 b_stride=0 c_stride=40000 d_stride=40000"
POINTERS = "batch=3 a_batch=pointers b_batch=pointers c_batch=pointers d_batch=pointers"
SCALES = "a_scale={0} a_scale_align=16 b_scale={0} b_scale_align=16"
ORDINARY = [
    *(
        line(mnk, kind, out, call="cublasGemmEx")
        for mnk in SHAPES
        for kind, out in [("f16", "f16"), ("f16", "f32"), ("bf16", "bf16"), ("f32", "f32")]
    ),
    *(line(mnk, "i8", "i32", compute="32i scalars=i32") for mnk in SHAPES),
    line(MIDDLE, "f16", "f16", compute="16f scalars=f16"),
    line(MIDDLE, "f32", "f32", compute="32f_fast_tf32 scalars=f32"),
    line(MIDDLE, "bf16", "bf16", "alpha=0.5 beta=1", "cublasGemmEx", pad=3),
    line(MIDDLE, "bf16", "f32", BATCHES, "cublasGemmStridedBatchedEx", pad=8),
    line(MIDDLE, "f16", "f16", POINTERS, "cublasGemmBatchedEx"),
    line(MIDDLE, "bf16", "bf16", "epilogue=gelu_bias bias=bf16 bias_align=16 alpha=0.05"),
    line(MIDDLE, "f16", "f16", "epilogue=gelu_aux aux=f16 aux_ld=256 aux_align=16 alpha=0.05"),
    line(MIDDLE, "f16", "f16", "epilogue=relu_aux aux=b1 aux_ld=256 aux_align=16"),
    line(
        MIDDLE,
        "f16",
        "f16",
        "epilogue=dgelu_bgrad aux=f16 aux_ld=256 aux_align=16 bias=f16 bias_align=16",
    ),
    line(MIDDLE, "i8", "i8", "alpha=0.0001", compute="32i scalars=f32"),
    line(MIDDLE, "e4m3", "f32", SCALES.format("scalar")),
    line(MIDDLE, "e4m3", "f32", "fast_accum=1"),
    line(MIDDLE, "e4m3", "bf16", "d_scale_align=16 d_amax_align=16").replace(" d=bf16", " d=e4m3"),
    *(line(MIDDLE, "e4m3", "bf16", SCALES.format(x)) for x in ("outer", "vec128", "vec32_ue8m0")),
    line(MIDDLE, "e2m1", "f32", SCALES.format("vec16_ue4m3")),
]


def test_ordinary_problems_raise_no_alarm():
    done = tcshim("replay", "-", stdin="\n".join(ORDINARY))
    rows = re.findall(r"^\[\d+/\d+\] +(.{16})", done.stdout, re.MULTILINE)
    assert len(rows) == len(ORDINARY), done.stdout + done.stderr
    assert {row.strip() for row in rows} <= {"agree", "cuBLAS refused"}, done.stdout
    assert done.returncode == 0


@pytest.mark.alone
def test_doctor():
    done = tcshim("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^FP16 TN +is right +forwards it$", done.stdout, re.MULTILINE)
    assert "not probed" not in done.stdout


TRAINING = """
import torch
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True)
model = torch.nn.Sequential(torch.nn.Embedding(5001, 256), layer, torch.nn.Linear(256, 5001))
model.to("cuda", torch.bfloat16)
tokens = torch.randint(5001, (4, 256), device="cuda")
loss = torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1).float(), tokens.flatten())
loss.backward()

x = torch.ones(64, 64, device="cuda", dtype=torch.float16)
x @ x
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x @ x
graph.replay()
print(loss.item(), model[2].weight.grad.double().sum().item(), y.sum(dtype=torch.float32).item())
"""


@launch.needs("torch")
def test_a_training_step_and_a_graph_get_the_same_bits_and_no_alarm():
    plain = tcshim("run", sys.executable, "-c", TRAINING)
    done = tcshim("run", "--ab", sys.executable, "-c", TRAINING)
    assert done.returncode == 0, done.stderr
    assert done.stdout == plain.stdout
    assert re.search(r"by verdict: not compared: 1, agree: \d\d+$", done.stderr, re.M), done.stderr


@launch.needs("torch", "transformers")
def test_a_gpt2_training_step_raises_no_false_alarm():
    done = launch.run(*launch.script("gpt2_step"), TCSHIM_AB="1")
    alarms = re.findall(r'.*reason="A/B: .*', done.stderr)
    assert not alarms, "\n".join(alarms)
    agreed = re.search(r"A/B calls by verdict: agree: (\d+)$", done.stderr, re.MULTILINE)
    assert agreed, done.stderr
    assert int(agreed[1]) >= 12 * 4 * 3, "three products for each of a layer's four weights"
    assert float(done.stdout.split()[-1]) == pytest.approx(math.log(50257), abs=1)
