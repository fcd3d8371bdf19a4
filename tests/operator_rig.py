"""Shared by the tests of operators: heavy formats by NumPy, small graphs and models, and the command."""

import ml_dtypes  # noqa: F401
import numpy as np
import onnx
from click.testing import CliRunner

from ascendtile.cli.main import main
from ascendtile.operators import Graph, plan

ADD_INI = "".join(
    [
        "[Add]\n",
        *(
            f"{group}.name={name}\n"
            f"{group}.dtype={','.join(dtype for dtype in ('float16', 'float', 'int32') for _ in range(4))}\n"
            f"{group}.paramType=required\n"
            f"{group}.format={','.join(['NCHW,NC1HWC0,NHWC,ND'] * 3)}\n"
            for group, name in (("input0", "x1"), ("input1", "x2"), ("output0", "y"))
        ),
        "opFile.value=add\nopInterface.value=add\n",
    ]
)


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def sample(shape, dtype="float32", seed=0):
    random = np.random.default_rng([seed, *shape])
    data = (
        random.integers(0 if "uint" in dtype else -100, 100, shape)
        if "int" in dtype
        else random.normal(size=shape)
    )
    return np.asarray(data).astype(dtype)


def _split(array, axis, size):
    pads = [(0, -length % size if at == axis % array.ndim else 0) for at, length in enumerate(array.shape)]
    padded, axis = np.pad(array, pads), axis % array.ndim
    return padded.reshape(*padded.shape[:axis], -1, size, *padded.shape[axis + 1 :])


def stored(array, format, origin="NCHW"):
    """An array in `origin` format as `format` holds it."""
    c0 = 32 if array.itemsize == 1 else 16
    if format in ("ND", origin):
        return array
    if format == "FRACTAL_NZ":
        return np.ascontiguousarray(np.moveaxis(_split(_split(array, -2, 16), -1, c0), -2, -4))
    nchw = array.transpose([origin.index(axis) for axis in "NCHW"])
    if format == "NC1HWC0":
        return np.ascontiguousarray(np.moveaxis(_split(nchw, 1, c0), 2, -1))
    if format == "FRACTAL_Z":
        blocks = _split(_split(nchw, 1, c0), 0, 16).transpose(2, 4, 5, 0, 1, 3)
        return blocks.reshape(-1, *blocks.shape[3:])
    return np.ascontiguousarray(nchw.transpose(["NCHW".index(axis) for axis in format]))


def run_node(op_type, *arrays, format="ND", dynamic=False, precision="origin", **attributes):
    """One node on these arrays. With `dynamic`, the first axis of the first is a symbol."""
    graph, values = Graph(), []
    for number, array in enumerate(arrays):
        shape = ("n", *array.shape[1:]) if dynamic and number == 0 else array.shape
        values.append(graph.input(f"x{number}", shape, array.dtype, format if array.ndim == 4 else "ND"))
    graph.output(graph.node(op_type, *([values] if op_type == "Concat" else values), **attributes), "y")
    return plan(graph, precision).run({f"x{number}": array for number, array in enumerate(arrays)})["y"]


def model_of(text, **weights):
    """A model from ONNX's own text format, with these initializers."""
    header = "" if text.lstrip().startswith("<") else '<ir_version: 8, opset_import: ["" : 17]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(data), name) for name, data in weights.items()
    )
    return model


def reference(model, **inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def op_types(planned):
    return [step.op_type for step in planned.steps]
