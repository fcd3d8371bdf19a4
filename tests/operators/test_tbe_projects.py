"""TBE projects run as they are: their files, hooks, prototypes and SoCs, and their export."""

import sys
import textwrap

import numpy as np
import pytest
from operator_rig import command, model_of, op_types, sample, stored

from ascendtile import Error, KernelWarning
from ascendtile.operators import Graph, Library, load_onnx, plan
from ascendtile.tbe import programs

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*is not modelled")

ADD = """
from tbe import dsl, tvm
from tbe.common.utils import para_check, shape_util

@para_check.check_op_params(para_check.REQUIRED_INPUT, para_check.REQUIRED_INPUT, para_check.REQUIRED_OUTPUT)
def op(x0, x1, y, kernel_name="op"):
    *shapes, whole = shape_util.broadcast_shapes(x0["shape"], x1["shape"])
    a, b = (tvm.placeholder(shape, x0["dtype"]) for shape in shapes)
    total = dsl.vadds(dsl.vadd(dsl.broadcast(a, whole), dsl.broadcast(b, whole)), 1)
    dsl.build(dsl.auto_schedule(total), {"name": kernel_name, "tensor_list": [a, b, total]})
"""
ROW_SUM = """
import te.lang.cce
from te import tvm
from topi import generic

def op(x, y, axis=-1, kernel_name="op"):
    data = tvm.placeholder(x["shape"], x["dtype"])
    total = te.lang.cce.sum(data, axis)
    te.lang.cce.cce_build_code(generic.auto_schedule(total), {"tensor_list": [data, total]})
"""
AXIS = "attr.list=axis\nattr_axis.type=int\nattr_axis.value=all\nattr_axis.paramType=optional\n"


def project(
    folder, source, inputs=1, forms=("float32 ND",), more="", op_type="Mine", soc="ai_core/ascend310", **files
):
    dtypes, formats = (",".join(it.split()[side] for it in forms) for side in (0, 1))
    groups = [*((f"input{at}", f"x{at}") for at in range(inputs)), ("output0", "y")]
    lists = "{0}.dtype={2}\n{0}.format={3}\n" if forms else ""
    ports = "".join(
        ("{0}.name={1}\n{0}.paramType=required\n" + lists).format(*it, dtypes, formats) for it in groups
    )
    entry = f"[{op_type}]\n{ports}{more}opFile.value=op\nopInterface.value=op\n"
    for name, text in {f"tbe/op_info_cfg/{soc}/op.ini": entry, "tbe/impl/op.py": source, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def one_node(library, *inputs, op_type="Mine", format=None, **attributes):
    graph = Graph(library=library)
    ports = [graph.input(f"x{at}", *it) for at, it in enumerate(inputs)]
    graph.output(graph.node(op_type, *ports, **attributes), "y", format)
    return graph


def test_a_heavy_format_keeps_zeros_in_its_padding(tmp_path):
    library = Library(project(tmp_path, ADD, 2, ("float16 NCHW", "float16 NC1HWC0")))
    a, b = sample((2, 20, 3, 4), "float16"), sample((1, 20, 1, 4), "float16")
    inputs = ((it.shape, "float16", "NC1HWC0") for it in (a, b))
    planned = plan(one_node(library, *inputs, format="NC1HWC0"))
    with pytest.warns(KernelWarning, match="ascend310 is not modelled.* 2 cores, 248 KiB of UB"):
        y = planned.run(x0=stored(a, "NC1HWC0"), x1=stored(b, "NC1HWC0"))["y"]
    assert op_types(planned) == ["Mine"]
    np.testing.assert_array_equal(y, stored(a + b + 1, "NC1HWC0"))
    assert not {"tbe", "impl", "impl.op"} & sys.modules.keys() and not list(tmp_path.rglob("__pycache__"))


def test_one_channel_is_not_broadcast_in_a_heavy_format(tmp_path):
    library = Library(project(tmp_path, ADD, 2, ("float16 NCHW", "float16 NC1HWC0")))
    inputs = (((1, channels, 2, 2), "float16", "NC1HWC0") for channels in (20, 1))
    assert op_types(plan(one_node(library, *inputs))) == ["TransData", "TransData", "Mine"]


def test_a_symbolic_channel_that_is_broadcast_is_refused_in_its_run(tmp_path):
    library = Library(project(tmp_path, ADD + "def infer(a, b):\n    return a", 2, ["float16 NC1HWC0"]))
    planned = plan(one_node(library, *(((1, it, 2, 2), "float16", "NCHW") for it in "cd")))
    with pytest.raises(Error, match="an axis that NC1HWC0 splits is broadcast"):
        planned.run(x0=sample((1, 5, 2, 2), "float16"), x1=sample((1, 1, 2, 2), "float16"))


@pytest.mark.parametrize("other", [(1, 18), (20, 1), (18,)])
def test_a_row_or_a_column_is_not_broadcast_in_fractals(tmp_path, other):
    library = Library(project(tmp_path, ADD, 2, ("float16 FRACTAL_NZ", "float16 ND")))
    graph = one_node(library, ((20, 18), "float16", "FRACTAL_NZ"), (other, "float16"))
    assert op_types(plan(graph)) == ["TransData", "Mine"]


def test_a_cast_that_keeps_c0_does_not_write_wider_blocks(tmp_path):
    folder = project(tmp_path, dsl_file('dsl.cast_to(data, "int8")'), forms=["float16 NC1HWC0", "float16 ND"])
    entry = next(folder.rglob("op.ini"))
    entry.write_text(entry.read_text().replace("output0.dtype=float16,float16", "output0.dtype=int8,int8"))
    graph = one_node(Library(folder), ((1, 32, 2, 3), "float16", "NC1HWC0"))
    assert op_types(plan(graph)) == ["TransData", "Mine"]


def test_a_column_and_a_row_are_multiplied_in_fractals(tmp_path):
    source = """
        from tbe import dsl, tvm

        def op(x0, x1, y, kernel_name):
            a, b = (tvm.placeholder(it["shape"], "float16") for it in (x0, x1))
            product = dsl.matmul(a, b, True, True, "FRACTAL_NZ", "FRACTAL_NZ", dst_dtype="float16")
            dsl.build(None, {"tensor_list": [a, b, product]})
    """
    library = Library(project(tmp_path, source, 2, ["float16 FRACTAL_NZ"], op_type="MatMul"))
    graph = one_node(library, ((5, 1), "float16"), ((1, 7), "float16"), op_type="MatMul")
    assert "op.op from" in str(plan(graph))


def test_a_vector_beside_an_image_holds_its_channels(tmp_path):
    library = Library(project(tmp_path / "heavy", ADD, 2, ["float32 NC1HWC0"]))
    x, bias = sample((2, 19, 3, 4)), sample((19,))
    planned = plan(one_node(library, (x.shape, "float32", "NCHW"), (bias.shape, "float32")))
    np.testing.assert_array_equal(planned.run(x0=x, x1=bias)["y"], x + bias[:, None, None] + 1)
    with pytest.raises(Error, match=r"in NC1HWC0, x1 would be taken for \[1, 4, 1, 1]"):
        plan(one_node(library, (x.shape, "float32", "NCHW"), ((4,), "float32")))
    with pytest.warns(KernelWarning, match=r"takes x1 for \[1, 4, 1, 1], unlike a broadcast"):
        plan(one_node(library, ((2, 4, 3, 4), "float32", "NCHW"), ((4,), "float32")))
    # In NCHW this file adds the vector to each row, and a neighbour's format must not change that.
    library = Library(project(tmp_path / "both", ADD, 2, ["float32 NC1HWC0", "float32 NCHW"]))
    graph = one_node(library, ((2, 4, 3, 4), "float32", "NC1HWC0"), ((4,), "float32"))
    assert op_types(plan(graph)) == ["TransData", "Mine"]


def test_an_output_may_be_a_vector_of_channels(tmp_path):
    infer = "def infer(x):\n    return x.like([x.shape[1]])"
    source, x = dsl_file("dsl.reduce_sum(data, [0, 2, 3], True)", head=infer), sample((2, 19, 3, 4))
    library = Library(project(tmp_path, source, forms=["float32 NC1HWC0"]))
    y = plan(one_node(library, (x.shape, "float32", "NCHW"))).run(x0=x)["y"]
    np.testing.assert_allclose(y, x.sum((0, 2, 3)), atol=1e-5, strict=True)


@pytest.mark.parametrize("format", ["NCHW", "NC1HWC0"])
def test_a_models_matrix_is_nchw_for_an_entry_without_nd(tmp_path, format):
    library = Library(project(tmp_path, ADD, 2, [f"float32 {format}"]))
    head = '<ir_version: 10, opset_import: ["" : 21]> m (float[5, 18] x) => (float[5, 18] y)'
    graph, x = load_onnx(model_of(head + "{ a = Mine (x, x)  y = Mul (a, x) }"), library), sample((5, 18))
    np.testing.assert_allclose(plan(graph).run(x=x)["y"], (2 * x + 1) * x, 1e-6)


def test_only_the_named_socs_folder_counts(tmp_path):
    source = "from tbe.common.platform import *\ndef op(x, y, kernel_name):\n"
    source += (
        "    raise RuntimeError([get_soc_spec(it) for it in (SOC_VERSION, CORE_NUM, UB_SIZE, AICORE_TYPE)])"
    )
    told = {
        "ai_core/sd3403": "'SD3403', 1, 196608, 'AiCore'",
        "ai_core/optg": "'optg', 48, 196608",
        "ai_core/ascend910": "'Ascend910', 32, 262144",
        "vector_core/bs9sx1a": "'BS9SX1A', 8, 262144, 'VectorCore'",
    }
    for at, soc in enumerate(told):
        project(tmp_path, source, op_type=f"Op{at}", soc=soc)
    for at, (soc, text) in enumerate(told.items()):
        library = Library(tmp_path, soc.partition("/")[2])
        assert library.users_types() == [f"Op{at}"]
        with pytest.raises(Error, match=f"(?s)op.py:3.*{text}"):
            one_node(library, ((4,), "float32"), op_type=f"Op{at}")


def test_hooks_and_neighbouring_files(tmp_path):
    source = """
        from impl.util.util_select_op_base import gen_param, get_dynamic_param_in_json
        from impl.total import op
        from limits import MOST

        def op_select_format(x, y, axis, kernel_name):
            ports = ("input0", "x0"), ("output0", "y")
            return get_dynamic_param_in_json([gen_param(*it, "float", "ND") for it in ports])

        def check_supported(x, y, axis=-1, kernel_name=""):
            return x["ori_shape"][axis] <= MOST, "the row is too long"
    """
    files = {"tbe/impl/total.py": ROW_SUM, "tbe/impl/limits.py": "MOST = 8"}
    flags = f"{AXIS}dynamicFormat.flag=true\nneedCheckSupport.flag=true\n"
    library = Library(project(tmp_path, source, forms=(), more=flags, **files))
    planned = plan(one_node(library, ((9, 8), "float16")))
    assert op_types(planned) == ["Cast", "Mine", "Cast"] and planned.outputs["y"].spec.shape == (9,)
    with pytest.raises(Error, match="the row is too long"):
        plan(one_node(library, ((9, 8), "float32"), axis=0))


def test_a_dynamic_file_is_built_once_for_all_sizes(tmp_path):
    source = """
        from impl.util.platform_adapter import classify, register_operator, shape_util, tbe, tvm

        @register_operator("Mine")
        def op(x, y, axis, kernel_name="op"):
            assert x["shape"] == (-1, 24), x
            axes = {"shape": [1], "value": [axis], "rel_pos_to_reduce": "axis"}
            schedules, tensors = [], []
            for each, reduced in classify([x, axes], "reduce", {"keepdims": False}):
                with tbe.compute():
                    shape, _ = shape_util.variable_shape([each, reduced], "reduce")
                    data = tvm.placeholder(shape, x["dtype"])
                    tensors.append([data, tbe.reduce_sum(data, reduced["value"])])
                schedules.append(tbe.auto_schedule(tensors[-1][1]))
            tbe.build(schedules, {"tensor_list": tensors})
    """
    more = f"{AXIS}dynamicShapeSupport.flag=true\n"
    library = Library(project(tmp_path, ROW_SUM, more=more, **{"tbe/impl/dynamic/op.py": source}))
    planned = plan(one_node(library, (("rows", 24), "float32"), axis=1))
    (tmp_path / "tbe/impl/op.py").unlink()
    for x in sample((3, 24)), sample((70, 24)):
        np.testing.assert_allclose(planned.run(x0=x)["y"], x.sum(1), atol=1e-5)


def test_the_prototype_verifies_infers_and_completes_the_attributes(tmp_path):
    proto = """
        #include "graph/operator_reg.h"
        #include "op_log.h"
        #include "../rank.cc"
        namespace ge {
        REG_OP(Mine).INPUT(data, TensorType({DT_FLOAT})).OUTPUT(y, TensorType::ALL())
            .ATTR(axis, Int, 1).ATTR(unused, ListInt, {}).OP_END_FACTORY_REG(Mine)
        IMPLEMT_VERIFIER(Mine, Verify) {
          if (op.get_input_desc_data().GetShape().GetDimNum() == kRank) return GRAPH_SUCCESS;
          OP_LOGE("Mine", "it takes rank %d", kRank);
          return GRAPH_FAILED;
        }
        IMPLEMT_INFERFUNC(Mine, Infer) {
          TensorDesc desc = op.GetInputDescByName("data");
          auto sizes = desc.GetShape().GetDims();
          sizes.at(op.get_attr_axis()) = 1;
          desc.SetShape(Shape(sizes));
          return op.UpdateOutputDesc("y", desc);
        }
        INFER_FUNC_REG(Mine, Infer);
        VERIFY_FUNC_REG(Mine, Verify);
        }
    """
    files = {"op_proto/mine.cc": proto, "rank.cc": "const int kRank = 3;"}
    library = Library(project(tmp_path, ROW_SUM, more=AXIS, **files))
    x, graph = sample((2, 5, 8)), one_node(library, (("n", 5, 8), "float32"))
    np.testing.assert_allclose(plan(graph).run(x0=x)["y"], x.sum(1, keepdims=True), atol=1e-5)
    with pytest.raises(Error, match=r"(?s)mine.cc:.*its verifier refuses these tensors: it takes rank 3"):
        one_node(library, ((2, 5), "float32"))
    with pytest.raises(Error, match="its prototype crashes"):
        one_node(library, ((2, 5, 8), "float32"), axis=7)
    (tmp_path / "rank.cc").write_text("const int kRank = 2;")
    one_node(Library(tmp_path), ((2, 5), "float32"))


FLAT = """
from tbe import tik

def op(x, y, kernel_name="op"):
    t, (rows, cols) = tik.Tik(), x["shape"]
    source = t.Tensor("float32", (rows * cols,), tik.scope_gm, "x")
    result = t.Tensor("float32", SHAPE, tik.scope_gm, "y")
    with t.for_range(0, rows * cols) as i:
        result[PLACE].set_as(source[i])
    t.BuildCCE(kernel_name, [source], [result])
"""


@pytest.mark.parametrize("shape", ['y["shape"]', "(rows * cols,)"])
def test_a_tik_kernel_is_taken_for_elementwise_only_if_it_ignores_the_axes(tmp_path, shape):
    copy, transpose = (
        Library(project(tmp_path / name, FLAT.replace("SHAPE", shape).replace("PLACE", place)))
        for name, place in (("copy", "i"), ("transpose", "i % cols * rows + i // cols"))
    )
    assert plan(one_node(copy, ((4, 6), "float32"))).outputs["y"].spec.shape == (4, 6)
    with pytest.raises(Error, match="nothing infers the outputs of Mine"):
        one_node(transpose, ((4, 6), "float32"))


def test_an_output_that_nothing_infers_is_not_guessed(tmp_path):
    source = ROW_SUM.replace("te.lang.cce.sum(data, axis)", 'te.lang.cce.broadcast(data, y["shape"])')
    with pytest.raises(Error, match=r"nothing infers the outputs of Mine.*from its caller"):
        one_node(Library(project(tmp_path, source)), ((4, 1), "float32"))
    one_node(Library(project(tmp_path, source, more="op.pattern=formatAgnostic\n")), ((4, 1), "float32"))


@pytest.mark.parametrize(
    ("source", "status", "text"),
    [
        (ROW_SUM, 0, "0 errors, 0 warnings"),
        (
            ROW_SUM.replace("cce.sum", "cce.conv3d"),
            0,
            "op.py:8: warning[unsupported]: ascendtile has no `te.lang.cce.conv3d`",
        ),
        (ROW_SUM.replace("topi", "tpoi"), 1, "op.py:4: error[type]: importing"),
        (ROW_SUM.replace("x, y, axis", "x, y, z, w, v, axis"), 1, "cannot take what the entry of Mine lists"),
    ],
)
def test_check_loads_each_file(tmp_path, source, status, text):
    result = command("opinfo", "check", project(tmp_path, source, more=AXIS))
    assert result.exit_code == status and text in result.output


def test_a_static_file_is_exported_for_all_sizes(tmp_path):
    source = ADD.replace(", 1)", ", 1 if whole[0] > 40 else 2)")
    arguments = "op", "test", project(tmp_path, source, 2), "--soc", "ascend310"
    shapes = "x0[n,c] x1[c]", "x0[3,c] x1[c]"
    with pytest.warns(KernelWarning, match="exported where n > 40"):
        result = command(*arguments, *(f"--shapes={it}" for it in shapes))
    # The first trial has 37 rows, for which the exported branch would be wrong.
    assert "FAILED float32[37, 43]" in result.output and "ok     float32[3, 37]" in result.output, (
        result.output
    )
    assert "refuses" in result.output or "fails" in result.output, result.output


def test_a_tik_kernel_keeps_its_tail_and_spares_its_input(tmp_path):
    source = """
        from tbe import tik

        def op(x, y, kernel_name="op"):
            t = tik.Tik()
            source, result = (t.Tensor("float32", x["shape"], tik.scope_gm, name) for name in ("x", "y"))
            tile = t.Tensor("float32", (16,), tik.scope_ubuf, "tile")
            t.data_move(tile, source, 0, 1, 2, 0, 0)
            t.vec_muls(13, tile, tile, 2.0, 1, 8, 8)
            t.data_move(result, tile, 0, 1, 2, 0, 0)
            t.data_move(source, tile, 0, 1, 1, 0, 0)
            t.BuildCCE(kernel_name, [source], [result])
    """
    x = sample((13,))
    y = plan(one_node(Library(project(tmp_path, source)), ((13,), "float32"))).run(x0=x)["y"]
    np.testing.assert_array_equal([x, y], [sample((13,)), 2 * sample((13,))])
    result = command("op", "test", tmp_path, "--shapes", "x0[13]")
    assert result.exit_code == 0 and "1 passed" in result.output, result.output


def test_a_scripts_own_module_outranks_canns_package_of_that_name(tmp_path):
    (tmp_path / "te.py").write_text("ANSWER = 42")
    (tmp_path / "script.py").write_text("import te, tbe.dsl\nprint(te.ANSWER)")
    assert command("run", tmp_path / "script.py").stdout == "42\n"
    del sys.modules["te"]


def test_a_project_keeps_what_it_assigns_in_canns_modules(tmp_path):
    patching = ROW_SUM.replace("def op", "te.lang.cce.sum = None\ndef op")
    with pytest.raises(Error, match="'NoneType' object is not callable"):
        one_node(Library(project(tmp_path / "first", patching, more=AXIS)), ((4, 8), "float32"))
    one_node(Library(project(tmp_path / "second", ROW_SUM, more=AXIS)), ((4, 8), "float32"))


def dsl_file(result, signature="x, y", shape='x["shape"]', head=""):
    """`result` is an expression of `data`, which is the first input."""
    return f"""
from tbe import dsl, tvm
{head}
def op({signature}, kernel_name="op"):
    data = tvm.placeholder({shape}, x["dtype"])
    dsl.build(None, {{"tensor_list": [data, {result}]}})
"""


def test_shapes_that_a_kernel_does_not_prove_are_refused(tmp_path):
    flat_copy = dsl_file("dsl.vadds(data, 0)", "x, y, axis", '[x["shape"][0] * x["shape"][1]]')
    with pytest.raises(Error, match="only copies, as that of a reshape would"):
        one_node(Library(project(tmp_path / "reshape", flat_copy, more=AXIS)), ((4, 8), "float32"))
    images = 'tvm.compute([1, (x["ori_shape"][1] - DROPPED + 15) // 16, 1, 2, 16], lambda *at: data[at])'
    pool, cut = (
        Library(project(tmp_path / it, dsl_file(images.replace("DROPPED", it)), forms=["float16 NC1HWC0"]))
        for it in "02"
    )
    assert one_node(pool, ((1, 20, 2, 2), "float16", "NCHW")).outputs["y"].value.shape == (1, 20, 1, 2)
    with pytest.raises(Error, match="nothing infers the outputs"):
        one_node(cut, ((1, 20, 2, 2), "float16", "NCHW"))


def test_shapes_are_inferred_through_a_format(tmp_path):
    def shape_of(name, source, form, *inputs):
        library = Library(project(tmp_path / name, source, len(inputs), [f"float32 {form}"]))
        return one_node(library, *((it, "float32", "NCHW") for it in inputs)).outputs["y"].value.shape

    assert shape_of("last", dsl_file("dsl.reduce_sum(data, 3, True)"), "NHWC", (2, 3, 4, 5)) == (2, 1, 4, 5)
    summed = ADD.replace("    dsl.build", "    total = dsl.reduce_sum(total, 2, True)\n    dsl.build")
    assert shape_of("two", summed, "NC1HWC0", (2, 3, 4, 5), (1, 3, 1, 1)) == (2, 3, 1, 5)
    tiled = dsl_file("dsl.broadcast(data, [3, 2, 8])", shape="[1, 1, 8]")
    with pytest.raises(Error, match=r"declares only \[3, 2, 8]"):
        shape_of("tiled", tiled, "ND", (1, 8))


def test_a_fill_ignores_its_phony_operand(tmp_path):
    fill = "tvm.compute(data.shape, lambda *at: dsl.broadcast(2.0, data.shape)[at] + data[at], tag=PHONY)"
    source = dsl_file(fill, head='PHONY = "elewise_binary_phony"\ntvm._ffi.register_func("mine")(print)')
    graph = one_node(Library(project(tmp_path, source)), ((9,), "float32"))
    np.testing.assert_array_equal(plan(graph).run(x0=sample((9,)))["y"], np.full(9, 2.0))


def test_a_file_that_aligns_its_operands_is_told_their_true_ranks(tmp_path):
    source = ADD.replace('x1["shape"]', '[*x1["shape"], 1, 1]')
    library = Library(project(tmp_path, source, 2, more="input1.reshapeType=C\n", op_type="PRelu"))
    graph = one_node(library, ((2, 3, 4, 3), "float32", "NCHW"), ((3,), "float32"), op_type="PRelu")
    assert plan(graph).outputs["y"].spec.shape == (2, 3, 4, 3)


def test_the_static_file_serves_what_the_dynamic_one_turns_down(tmp_path):
    dynamic = ROW_SUM + 'def check_supported(x, y, axis, kernel_name):\n    return x["shape"][0] < 5, "long"'
    files = {"tbe/impl/dynamic/op.py": dynamic}
    flags = f"{AXIS}dynamicCompileStatic.flag=true\nneedCheckSupport.flag=true\n"
    library = Library(project(tmp_path, ROW_SUM.replace("data, axis", "data, 0"), more=flags, **files))
    shapes = [plan(one_node(library, ((rows, 8), "float32"))).outputs["y"].spec.shape for rows in (4, 6)]
    assert shapes == [(4,), (8,)]


def test_a_dynamic_file_is_classified_by_constant_axes(tmp_path):
    source = """
        from impl.util.platform_adapter import classify, shape_util, tbe, tvm

        def op(x, axes, y, kernel_name="op"):
            assert "const_value" not in axes
            axes["rel_pos_to_reduce"] = "axis"
            ((x, axes),) = classify([x, axes], "reduce", {"keepdims": False})
            data, unread = (tvm.placeholder(it, "int32") for it in shape_util.variable_shape([x, axes]))
            tbe.build(None, {"tensor_list": [[data, unread, tbe.reduce_max(data, axes["value"])]]})
    """
    library = Library(project(tmp_path, source, 2, ["int32 ND"], "dynamicShapeSupport.flag=true\n"))
    graph, x = Graph(library=library), sample((8, 8), "int32")
    given = graph.input("x", x.shape, "int32")
    for axis in 0, 1:
        graph.output(graph.node("Mine", given, np.int32([axis])), f"y{axis}")
    np.testing.assert_array_equal([*plan(graph).run(x=x).values()], [x.max(0), x.max(1)])


TILED = """
from impl.util.platform_adapter import tbe_context, tik

def op(x, y, kernel_name="op"):
    t = tik.Tik()
    source, result = (t.Tensor("float32", (2**63 - 1,), tik.scope_gm, name) for name in "xy")
    spare = t.Tensor("float32", (2**63 - 1,), tik.scope_gm, "spare", is_workspace=True)
    tiling, scale = t.Tensor("int64", (4,), tik.scope_gm, "tiling"), t.InputScalar("float32", "scale")
    with t.for_range(0, 2, block_num=2) as core:
        tile, rows = t.Tensor("float32", (8,), tik.scope_ubuf, "tile"), t.Scalar(init_value=tiling[0])
        with t.for_range(core * rows, (core + 1) * rows) as row:
            t.data_move(tile, source[row * 8], 0, 1, 1, 0, 0)
            t.vmuls(8, tile, tile, scale, 1, 0, 1, 8, 8)
            for target in source, spare, result:
                t.data_move(target[row * 8], tile, 0, 1, 1, 0, 0)
    t.BuildCCE(kernel_name, [source], [result], flowtable=[tiling, scale])
    tbe_context.get_context().add_compile_info("scale", 3)
"""
TILING = """
#include "graph/utils/op_desc_utils.h"
#include "op_tiling.h"
#include "shares.h"
namespace optiling {
bool Tile(const ge::Operator& op, const void* scale, utils::OpRunInfo& info) {
  const int64_t rows = ge::OpDescUtils::GetOpDescFromOperator(op)->MutableInputDesc(0)->GetShape().GetDim(0);
  OP_TILING_CHECK(rows > 99, OP_LOGE("Mine", "%ld rows are too many", rows), return false);
  while (rows == 99) usleep(1000);
  for (int64_t word : {rows / Blocks(rows), 0L, 0L, 0L}) info.AddTilingData(word);
  info.AddTilingData(*static_cast<const float*>(scale));
  info.SetBlockDim(Blocks(rows));
  info.AddWorkspace(rows * 32);
  return true;
}
void* Parse(const ge::Operator&, const ge::AscendString& text) {
  return new float(std::atof(std::strchr(text.GetString(), ':') + 1));
}
REGISTER_OP_TILING_V3(Mine, Tile, Parse);
}
"""


def test_a_tiling_function_fills_the_flowtable_at_each_call(tmp_path, monkeypatch):
    files = {
        "op_tiling/mine.cc": TILING,
        "op_tiling/shares.h": "int Blocks(long rows);",
        "op_tiling/shares.cc": "int Blocks(long rows) { return rows % 2 ? 1 : 2; }",
    }
    flags, x = "dynamicShapeSupport.flag=true\nop.pattern=formatAgnostic\n", sample((100, 8))
    tripling = plan(one_node(Library(project(tmp_path, TILED, more=flags, **files)), (("n", 8), "float32")))
    for rows in 6, 5:
        np.testing.assert_array_equal(tripling.run(x0=x[:rows])["y"], 3 * sample((100, 8))[:rows])
    with pytest.raises(
        Error, match=r"(?s)mine.cc:.*tiling function refuses these tensors: 100 rows are too many"
    ):
        tripling.run(x0=x)
    monkeypatch.setattr(programs, "_MOST_SECONDS", 0.1)
    with pytest.raises(Error, match="its tiling function does not end within"):
        tripling.run(x0=x[:99])


def test_a_file_for_an_older_python_loads(tmp_path):
    source = "import numpy as np\nfrom collections import Iterable\nassert np.float is float\n" + ROW_SUM
    graph = one_node(Library(project(tmp_path, source)), ((3, 4), "float32"))
    assert graph.outputs["y"].value.shape == (3,)
    assert "float" not in vars(np)


def test_a_kernel_that_does_not_fit_is_blamed_on_its_build(tmp_path):
    library = Library(project(tmp_path, ROW_SUM.replace('x["dtype"]', '"float16"')))
    with pytest.raises(Error, match=r"op\.py:9: .*takes x0 for float16"):
        plan(one_node(library, ((3, 4), "float32"))).run(x0=sample((3, 4)))


def test_a_soc_without_a_target_runs_on_the_a2_model_and_has_no_times(tmp_path):
    library = Library(project(tmp_path, ADD, 2, soc="ai_core/ascend310p"))
    planned, x = plan(one_node(library, *[((4, 64), "float32")] * 2)), sample((4, 64))
    with pytest.warns(KernelWarning, match="ascend310p is not modelled by the compiler"):
        profile = planned.profile(x0=x, x1=x)
    assert profile.time_us is None and profile.to_json()["steps"][0]["time_us"] is None
    assert "no times on ascend310p" in str(profile) and "3 KiB" in str(profile)
