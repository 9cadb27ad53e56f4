"""One BF16 training step of GPT-2 124M, from random weights."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
with torch.device("cuda"):
    # Eager attention sends its batched products to cuBLAS too.
    model = GPT2LMHeadModel(GPT2Config(attn_implementation="eager")).to(torch.bfloat16)
    tokens = torch.randint(model.config.vocab_size, (2, 64))

logits = model(tokens, use_cache=False).logits[:, :-1].flatten(0, 1)
loss = torch.nn.functional.cross_entropy(logits.float(), tokens[:, 1:].flatten())
loss.backward()
torch.optim.SGD(model.parameters(), lr=1e-3).step()
print(loss.item())
