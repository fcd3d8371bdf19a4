"""Declare an operator, put it between two convolutions, and see what the engine makes of the graph."""

import numpy as np

import ascendtile.language as T
from ascendtile.operators import Graph, Library, each, operator, plan, to_ini

TILE = 1024


@operator("Softsign", inputs="x", outputs="y", supports=each("float16", "ND NC1HWC0"), keeps_padding=True)
def softsign(x, y, *, softness: float = 1.0):
    vector = T.Tensor((x.size,), x.dtype)

    @T.prim_func
    def kernel(source: vector, target: vector):
        with T.Kernel(8, is_npu=True) as (cid, vid):
            tile = T.alloc_ub((TILE,), x.dtype)
            for start in T.serial((cid * 2 + vid) * TILE, x.size, 16 * TILE):
                T.copy(source[start], tile)
                for i in T.Parallel(TILE):
                    tile[i] = tile[i] / (T.abs(tile[i]) + softness)
                T.copy(tile, target[start])

    return kernel


random = np.random.default_rng(0)
first, second = (random.normal(size=(*shape, 1, 1)).astype("float32") for shape in ((20, 3), (5, 20)))

graph = Graph(library=Library(softsign))
x = graph.input("x", ("batch", 3, 9, 9), "float32", "NCHW")
x = graph.node("Conv2D", x, graph.constant(first, "NCHW", "first"))
x = graph.node("Softsign", x, softness=2.0)
x = graph.node("Conv2D", x, graph.constant(second, "NCHW", "second"))
graph.output(x, "y")

planned = plan(graph, precision="force_fp16")
print(to_ini([softsign.entry]), planned, sep="\n")

images = random.normal(size=(4, 3, 9, 9)).astype("float32")
hidden = np.einsum("nchw,oc->nohw", images, first[..., 0, 0])
expected = np.einsum("nchw,oc->nohw", hidden / (abs(hidden) + 2), second[..., 0, 0])
np.testing.assert_allclose(planned.run(x=images)["y"], expected, atol=1e-2)
print("ok")
