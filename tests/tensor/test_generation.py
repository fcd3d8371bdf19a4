"""A decoder that is built as Llama is generates text through torch.compile."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

WIDTH, HEAD, WORDS, LONGEST = 32, 16, 50, 12


def rotated(x, angles):
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat((-second, first), -1) * angles.sin()


class Decoder(nn.Module):
    """One layer, whose two heads share their keys, with a static cache."""

    def __init__(self):
        super().__init__()
        self.words, self.norms = (
            nn.Embedding(WORDS, WIDTH),
            nn.ModuleList(nn.RMSNorm(WIDTH) for _ in range(3)),
        )
        self.query, self.out, self.gate, self.up, self.down = (
            nn.Linear(WIDTH, WIDTH, False) for _ in range(5)
        )
        self.key, self.value = (nn.Linear(WIDTH, HEAD, False) for _ in range(2))
        self.register_buffer("rates", 100 ** -torch.linspace(0, 1, HEAD // 2).repeat(2))
        self.head = nn.Linear(WIDTH, WORDS, False)

    def forward(self, ids, places, keys, values):
        x, angles = self.words(ids), places[:, None] * self.rates
        normal = self.norms[0](x)
        q, k, v = (
            it(normal).unflatten(-1, (-1, HEAD)).transpose(1, 2) for it in (self.query, self.key, self.value)
        )
        keys.index_copy_(2, places, rotated(k, angles))
        values.index_copy_(2, places, v)
        seen = torch.arange(LONGEST) <= places[:, None]
        mixed = F.scaled_dot_product_attention(rotated(q, angles), keys, values, seen, enable_gqa=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normal = self.norms[1](x)
        x = x + self.down(F.silu(self.gate(normal)) * self.up(normal))
        return self.head(self.norms[2](x[:, -1]))


def generated(model, ids):
    """The logits of each greedy step."""
    places, steps = torch.arange(ids.shape[1]), []
    cache = [torch.zeros(1, 1, LONGEST, HEAD) for _ in range(2)]
    while places[-1] < LONGEST:
        steps.append(model(ids, places, *cache))
        ids, places = steps[-1].argmax(-1, keepdim=True), places[-1:] + 1
    return torch.cat(steps)


@torch.no_grad()
def test_greedy_tokens_are_torchs():
    model, prompt = Decoder(), torch.tensor([[3, 14, 15, 9, 26]])
    logits = generated(torch.compile(model, backend="ascendtile", fullgraph=True, dynamic=False), prompt)
    wanted = generated(model, prompt)
    assert logits.argmax(-1).tolist() == wanted.argmax(-1).tolist() and len(wanted.argmax(-1).unique()) > 2
    assert_close(logits, wanted, rtol=1e-4, atol=1e-5)
