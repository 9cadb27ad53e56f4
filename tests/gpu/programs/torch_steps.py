"""torch_steps.py eager|graph|compile: trains a small model, and prints a hash of its weights."""

import hashlib
import sys

import torch

mode = sys.argv[1]
torch.manual_seed(0)
# The compiler would time several ways to sum a bias gradient, and not always choose the same.
layers = [torch.nn.Linear(256, 256, bias=mode != "compile") for _ in range(2)]
model = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1]).to("cuda", torch.bfloat16)
forward = torch.compile(model) if mode == "compile" else model
x, y = torch.randn(2, 128, 256).to("cuda", torch.bfloat16)


def step():
    loss = torch.nn.functional.mse_loss(forward(x), y)
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    with torch.no_grad():
        for weight, gradient in zip(model.parameters(), gradients, strict=True):
            weight.sub_(gradient)


if mode == "graph":
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
for _ in range(3):
    graph.replay() if mode == "graph" else step()

weights = torch.cat([weight.detach().cpu().float().flatten() for weight in model.parameters()])
assert weights.isfinite().all()
print(hashlib.sha256(weights.numpy().tobytes()).hexdigest())
