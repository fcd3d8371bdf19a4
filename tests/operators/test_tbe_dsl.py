"""TBE's DSL against NumPy and torch. Each test makes one build with many results."""

import numpy as np
import pytest
import torch
from operator_rig import sample, stored

from ascendtile import Error
from ascendtile.tbe import platform
from ascendtile.tbe.namespaces import Namespaces

namespace = Namespaces().__getitem__
dsl, cce, tvm = map(namespace, ("tbe.dsl", "te.lang.cce", "tbe.tvm"))
shape_util, para_check = map(namespace, ("tbe.common.utils.shape_util", "tbe.common.utils.para_check"))


def check(arrays, pairs, soc="ascend910b", tolerance=1e-5):
    """`pairs` takes a placeholder for each array, and gives each result with the array that it must equal."""
    with platform.targeting(platform.platform_of(soc)):
        inputs = [tvm.placeholder(it.shape, it.dtype.name, f"x{at}") for at, it in enumerate(arrays)]
        results, expected = zip(*pairs(*inputs), strict=True)
        module = tvm.build(tvm.create_schedule([it.op for it in results]), [*inputs, *results])
    outputs = [np.empty(list(map(int, it.shape)), it.dtype) for it in results]
    module(*arrays, *outputs)
    for at, (output, wanted) in enumerate(zip(outputs, map(np.asarray, expected), strict=True)):
        assert output.shape == wanted.shape, at
        np.testing.assert_allclose(output, wanted, tolerance, tolerance, err_msg=f"result {at}")


def test_arithmetic():
    a, b, c = (sample((3, 40), seed=it) for it in range(3))
    i, j = np.arange(-60, 60, dtype="int32").reshape(3, 40), np.arange(120, dtype="int32").reshape(3, 40)

    def pairs(x, y, z, m, n):
        yield dsl.vdiv(dsl.vsub(x, y), dsl.vadds(dsl.vabs(z), 1)), (a - b) / (abs(c) + 1)
        yield dsl.vlog(dsl.vsqrt(dsl.vexp(dsl.vmax(x, y)))), np.maximum(a, b) / 2
        yield dsl.vmla(x, y, z), a * b + c
        yield dsl.vmaddrelu(x, y, z), np.maximum(a * c + b, 0)
        yield dsl.vaxpy(x, y, tvm.const(3, "float32")), 3 * a + b
        yield dsl.vlrelu(dsl.clip(x, 0.5, -1), 0.25), np.where(a > 0, a.clip(0, 0.5), a.clip(-1, 0) / 4)
        yield dsl.vmod(x, dsl.broadcast(-0.75, x.shape, "float32")), a % np.float32(-0.75)
        yield dsl.vor(dsl.vnot(m), n), ~i | j
        yield dsl.vmuls(m, 3), 3 * i
        yield cce.vmuls(m, 0.5), i / 2
        yield cce.vadd(x, dsl.cast_to(m, "float16")), a + i

    check([a, b, c, i, j], pairs)


def test_casts_and_roundings():
    a = np.array([-300, -2.5, -1.5, -0.7, 0, 0.49999997, 0.5, 1.5, 2.5, 2.7, 127.9, 300], "float32")
    i = np.array([-128, -100, -1, 0, 1, 2, 3, 50, 64, 100, 126, 127], "int8")

    def pairs(x, n):
        yield from ((getattr(dsl, it)(x), getattr(np, it)(a)) for it in ("floor", "ceil", "round", "trunc"))
        yield dsl.round_half_up(x), np.trunc(a.astype("float64") + np.copysign(0.5, a))
        yield dsl.cast_to(x, "int8"), np.trunc(a).clip(-128, 127)
        yield dsl.cast_to(dsl.cast_to(x, "int32"), "uint8"), np.trunc(a).clip(0, 255)
        yield dsl.cast_to(cce.vadd(n, n), "int8"), (2 * i.astype("int32")).clip(-128, 127)

    check([a, i], pairs, tolerance=0)


def test_float16_saturates_only_on_the_older_chips():
    a = np.array([-60000, -0.25, 0, 40000], "float16")
    with np.errstate(all="ignore"):
        wanted = a * a, a + a, np.log(a), np.sqrt(a), a / a

    def results(x):
        return dsl.vmul(x, x), dsl.vadd(x, x), dsl.vlog(x), dsl.vsqrt(x), dsl.vdiv(x, x)

    check([a], lambda x: zip(results(x), map(np.nan_to_num, wanted), strict=True), "ascend310", 1e-3)
    check([a], lambda x: zip(results(x), wanted, strict=True), "ascend950", 1e-3)


def test_comparisons_and_selections():
    a, b = sample((3, 32), "float16"), sample((3, 32), "float16", 1)
    bits = np.packbits(a < b, -1, "little")

    def pairs(x, y, mask):
        yield dsl.vcmp(x, y, "lt", "bit"), bits
        yield dsl.vsel(mask, x, 7), np.where(a < b, a, 7)
        yield dsl.vsel(dsl.vcmp(x, y, "ge", "bit"), 1, y), np.where(a >= b, 1, b)
        yield dsl.vlogic(dsl.vcmp(x, 0, "gt"), dsl.vcmp(y, 0, "le"), "logic_or"), (a > 0) | (b <= 0)
        yield dsl.vcmpsel(x), np.where(a < 2, a, 0)
        yield dsl.vcmpsel(x, y, "gt"), np.maximum(a, b)
        yield dsl.set_value(x, lambda i, j: j > i, 0), np.tril(a)

    check([a, b, bits], pairs, tolerance=0)


def test_reductions_and_shapes():
    a = sample((4, 6, 10))

    def pairs(x):
        yield dsl.reduce_sum(x, [0, -1]), a.sum((0, 2))
        yield dsl.reduce_mean(x, 1, True), a.mean(1, keepdims=True)
        yield cce.reduce_max(x, [0, 1, 2]), [a.max()]
        yield dsl.reduce_any(dsl.vcmp(x, 1, "gt"), 2), (a > 1).any(2)
        shapes, (left, right) = dsl.split(x, 1, [2, 4])
        assert shapes == [[4, 2, 10], [4, 4, 10]]
        yield dsl.concat([right, left], -2), np.roll(a, -2, 1)
        yield dsl.transpose(dsl.slice(x, [1, 0, 2], [3, 6, 9]), [2, 0, 1]), a[1:3, :, 2:9].transpose(2, 0, 1)

    check([a], pairs, "ascend310")


def test_indices():
    a, rows, picks = sample((5, 16)), sample((3, 16), seed=1), np.array([4, 9, 4], "int32")
    added, replaced, zero = a.copy(), a.copy(), np.zeros(16)
    np.add.at(added, [4, 4], rows[[0, 2]])
    replaced[[3, 0, 1]] = rows

    def pairs(x, y, at):
        yield dsl.gather(x, at), [a[4], zero, a[4]]
        yield dsl.scatter(x, at, y, "add"), added
        yield dsl.inplace_update(x, [3, 0, 1], y), replaced
        yield cce.unsorted_segment_mean(x, [2, 0, 2, -1, 2], 3, 7), [a[1], zero + 7, a[[0, 2, 4]].mean(0)]
        yield dsl.topk(x, 2, direction="descend"), np.sort(a)[:, :-3:-1]

    check([a, rows, picks], pairs)


def test_compute():
    a, b = sample((20, 48), "float16"), sample((48, 24), "float16", 1)
    wide = a.astype("float32")

    def pairs(x, y):
        k, tail = tvm.reduce_axis((0, x.shape[1])), tvm.reduce_axis((40, 48))
        product = tvm.compute((20, 24), lambda i, j: tvm.sum((x[i][k] * y(k, j)).astype("float32"), axis=k))
        yield product, wide @ b.astype("float32")
        yield (
            tvm.compute((20,), lambda i: tvm.max(x[i, tail], tail, tail != 44)),
            a[:, [40, 41, 42, 43, 45, 46, 47]].max(1),
        )
        times = tvm.comm_reducer(lambda p, q: p * q, lambda dtype: tvm.const(2, dtype))
        yield tvm.compute(20, lambda i: times(x[i, tail].astype("float32"), tail)), 2 * wide[:, 40:].prod(1)
        halved = tvm.compute((22, 96), lambda i, j: tvm.select(tvm.all(i >= 1, i < 21), x[i - 1, j / 2], 0))
        yield halved, np.pad(a.repeat(2, 1), ((1, 1), (0, 0)))

    check([a, b], pairs, "ascend310", 1e-4)


def test_products():
    a, b, bias = sample((32, 48), "float16"), sample((48, 16), "float16", 1), sample((16,))
    product = a.astype("float32") @ b.astype("float32")
    fractals = a.reshape(2, 16, 3, 16).transpose(0, 2, 1, 3), b.reshape(3, 16, 1, 16).transpose(0, 2, 3, 1)
    arrays = [a, b.T, bias, stored(a, "FRACTAL_NZ"), stored(b, "FRACTAL_NZ"), *fractals]

    def pairs(x, turned, shift, x_nz, y_nz, x_zz, y_zn):
        yield dsl.matmul(x, turned, trans_b=True, dst_dtype="float32", tensor_bias=shift), product + bias
        in_nz = stored(product, "FRACTAL_NZ")
        yield dsl.matmul(x_nz, y_nz, True, True, "FRACTAL_NZ", "FRACTAL_NZ", dst_dtype="float32"), in_nz
        yield cce.matmul(x_zz, y_zn, format_a="fractal", format_b="fractal", dst_dtype="float32"), in_nz

    check(list(map(np.ascontiguousarray, arrays)), pairs, tolerance=1e-4)


def test_windows():
    a, w = sample((1, 20, 7, 6), "float16"), sample((24, 20, 3, 2), "float16", 1) / 8
    x, functions = torch.from_numpy(a).float(), torch.nn.functional

    def flat(image):
        return stored(image.numpy(), "NC1HWC0").reshape(1, 2, -1, 16)

    def pairs(image, filters):
        options = {"filter_h": 3, "filter_w": 2, "stride_h": 2, "stride_w": 1, "pad_h": [1, 1], "pad_w": 0}
        yield (
            dsl.conv(image, filters, options),
            flat(functions.conv2d(x, torch.from_numpy(w).float(), None, (2, 1), (1, 0))),
        )
        yield dsl.pooling2d(image, (2, 2), (2, 2), "MAX"), flat(functions.max_pool2d(x, 2, ceil_mode=True))
        yield (
            dsl.pooling2d(image, (3, 3), (1, 1), "AVG"),
            flat(functions.avg_pool2d(x, 3, 1, 1, False, False)),
        )
        caffe = dsl.pooling2d(image, (3, 3), (2, 2), "AVG", pad=(1, 1, 1, 1), data_mode=0)
        yield caffe, flat(functions.avg_pool2d(x, 3, 2, 1, True))

    check([stored(a, "NC1HWC0"), stored(w, "FRACTAL_Z")], pairs, "ascend310", 5e-3)


def test_helpers_for_shapes():
    assert shape_util.broadcast_shapes((3, 1), (2, 1, 4)) == ([1, 3, 1], [2, 1, 4], [2, 3, 4])
    assert shape_util.refine_shapes_for_broadcast((2, 3, 1, 4, 5), (2, 3, 1, 1, 1)) == ([6, 20], [6, 1])
    assert shape_util.shape_refine([2, 1, 3, 4], [2]) == ([2, 3, 4], [1])
    assert shape_util.simplify_axis_shape([2, 3, 4, 5], [2, 3]) == ([6, 20], [1])
    assert shape_util.axis_check(3, [-1, 0]) == [0, 2]
    size = tvm.placeholder((6, 4)).shape[0]
    assert ((size * 2).value, list(range(size))[-1], [0] * size, size.astype("float16").dtype) == (
        12,
        5,
        [0] * 6,
        "float16",
    )


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda x: dsl.vadd(x, tvm.placeholder((4, 1))), r"one shape, not \[4, 8\] and \[4, 1\]"),
        (lambda x: dsl.vadd(x, dsl.cast_to(x, "float16")), "one dtype, not float32 and float16"),
        (lambda x: dsl.vmuls(x, x), "takes a scalar"),
        (lambda x: dsl.broadcast(x, (4, 9)), "cannot be broadcast"),
        (lambda x: dsl.reduce_sum(x, 2), "no axis 2"),
        (lambda x: dsl.conv3d(x), "has no `tbe.dsl.conv3d`"),
        (lambda x: tvm.create_schedule(x.op)[x].emit_insn(0, "vector_conv_rint"), "has no `emit_insn"),
        (lambda x: para_check.check_dtype("INT8", ("float16",), "x"), "dtype of `x` is int8"),
        (lambda x: para_check.check_shape((1, 2), max_rank=1), "rank is 2, but must be at most 1"),
    ],
)
def test_a_wrong_call_is_refused_at_its_line(call, text):
    with pytest.raises(Error, match=text) as caught:
        call(tvm.placeholder((4, 8)))
    assert (caught.value.span.file, caught.value.span.line) == (__file__, call.__code__.co_firstlineno)


def test_functions_of_float32_saturate_too():
    a = np.array([-2, 0, 4, 100], "float32")

    def pairs(x):
        mask = dsl.vcmpsel(x, 0.0, "eq", 0.0, 1.0)
        yield dsl.vmul(dsl.vdiv(dsl.vadds(x, 1), x), mask), [0.5, 0, 1.25, 1.01]
        yield dsl.vmul(dsl.vlog(x), x), [0, 0, 4 * np.log(4), 100 * np.log(100)]
        yield dsl.vdiv(dsl.vexp(x), dsl.vadds(dsl.vexp(x), 1)), 1 / (1 + np.exp(-a.astype("float64")))

    check([a], pairs, "ascend910")


def test_the_ends_of_a_reduction_may_depend_on_other_axes():
    a = sample((3, 10))

    def pairs(x):
        def between(reducer, low, high):
            def element(i, j):
                k = tvm.reduce_axis((low(j), high(j)))
                return reducer(x[i, k], axis=k)

            return tvm.compute(x.shape, element)

        yield between(tvm.sum, lambda j: 0, lambda j: j + 1), a.cumsum(1)
        yield between(tvm.max, lambda j: j, lambda j: 10), np.maximum.accumulate(a[:, ::-1], 1)[:, ::-1]
        with pytest.raises(Error, match=r"(?s)Python needs the value.*tvm\.select"):
            tvm.compute(x.shape, lambda i, j: x[i, j] if j < 3 else 0)

    check([a], pairs)
