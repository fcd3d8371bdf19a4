"""DeepSeek-V3.2's attention in two steps: the indexer picks each token's keys, and attention reads them."""

import numpy as np

from ascendtile import kernels

TOKENS, KEYS, PICKS = 4, 3000, 256
HEADS, WIDTH, VALUE_WIDTH = 128, 576, 512
INDEX_HEADS, INDEX_WIDTH = 64, 128


def reference(index_q, index_k, weights, q, kv):
    """For one token, over the keys that it may see."""
    relevance = weights @ np.maximum(index_q @ index_k.T, 0)
    rows = kv[np.argsort(-relevance)[:PICKS]]
    scores = q @ rows.T / np.sqrt(WIDTH)
    shares = np.exp(scores - scores.max(1, keepdims=True))
    return shares @ rows[:, :VALUE_WIDTH] / shares.sum(1, keepdims=True)


def main():
    rng = np.random.default_rng(0)
    shapes = [(TOKENS, INDEX_HEADS, INDEX_WIDTH), (KEYS, INDEX_WIDTH), (TOKENS, HEADS, WIDTH), (KEYS, WIDTH)]
    index_q, index_k, q, kv = (rng.standard_normal((1, *shape)).astype(np.float16) for shape in shapes)
    weights = rng.random((1, TOKENS, INDEX_HEADS), np.float32)

    picked = kernels.lightning_indexer(index_q, index_k, weights, PICKS)
    out = kernels.sparse_flash_attention(q, kv, picked, VALUE_WIDTH)

    for token in range(TOKENS):
        seen = KEYS - TOKENS + token + 1
        inputs = index_q[0, token], index_k[0, :seen], weights[0, token], q[0, token], kv[0, :seen]
        want = reference(*(array.astype(np.float64) for array in inputs))
        np.testing.assert_allclose(out[0, token], want, atol=2e-3)
    print(f"{TOKENS} tokens each attended to {PICKS} of {KEYS} keys, and the result matches NumPy.")


if __name__ == "__main__":
    main()
