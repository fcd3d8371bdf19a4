"""The rewriter and the digest of compiler logs, on text alone."""

import pytest

from ascendtile import Error
from ascendtile.toolchain.sources import explain, rewrite_launches
from ascendtile.toolchain.sources.kernels import find_kernels
from ascendtile.toolchain.sources.scanning import Source, mask

OPEN = "::ascendtile::Launcher([&](auto... ascendtile_args) { "


@pytest.mark.parametrize(
    ("before", "callee"),
    [
        ("", "k"),
        ("return ", "::k"),
        ("if (a > b) ", "::outer::inner :: k"),
        ("x = 1; ", "k<half, (2 > 1), Pair<int, 3>>"),
        ("else ", "Holder<T>::template k<T> "),
        ("", "table[i + 1]"),
        ("{ ", "(*pointer)"),
        ("#define GO(T) ", "kernel_##T"),
    ],
)
def test_the_whole_callee_is_found(before, callee):
    assert rewrite_launches(f"{before}{callee}<<<n >> 1, 0, f(s, t)>>>(a, NULL);") == (
        f"{before}{OPEN}{callee}(ascendtile_args...); }}).On(n >> 1, 0, f(s, t))(a, nullptr);"
    )


@pytest.mark.parametrize(
    "text",
    [
        '// k<<<1>>>();\n/* k<<<1>>>(); */ puts("k<<<1>>>();");',
        'auto s = R"x(") k<<<1>>>(); )x"; int n = 1\'000; char c = \'"\';',
        'out << "a" << \'b\' << "c" << 1;',
        "friend Stream& operator<<<T>(Stream&, const A<B<C<T>>>&);",
        "#ifndef __global__\n#define __global__\n#define __mix__(a, b)\n#endif\nvoid f() {}",
    ],
)
def test_other_text_is_left_alone(text):
    assert rewrite_launches(text) == text


def test_no_line_moves():
    lines = [
        *("__schedmode__(", "1) __global__ __mix__(1,", "2) void k(int a) {", "KERNEL_TASK_TYPE_DEFAULT("),
        *(
            "KERNEL_TYPE_AIV_ONLY);",
            "}",
            "#define GO \\",
            "k<< \\",
            "<1>>>(0)",
            "void f() { k",
            "<<<1,",
            "0>>",
        ),
        *(">", "(1); }"),
    ]
    rewritten = rewrite_launches("\n".join(line if "\\" in line else f"{line} " for line in lines) + "end")
    assert rewritten.split("\n")[len(lines) - 1].endswith("end")
    assert rewritten.count("\\\n") == 2
    assert rewritten.count("Launcher") == 2
    assert "__" not in rewritten


@pytest.mark.parametrize("launch", ["k<<<1, 0, s>>(a);", "k<<<>>>(a);", "k<<<1>>>;", "; <<<1>>>();"])
def test_a_malformed_launch_names_its_line(launch):
    with pytest.raises(Error) as raised:
        rewrite_launches(f'#line 7 "host.cpp"\nvoid f() {{\n{launch}\n}}')
    assert (raised.value.kind, str(raised.value.span)) == ("syntax", "host.cpp:8")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int x = 1;", "AIV_ONLY"),
        ("TQue<TPosition::VECIN, 1> q;", "AIV_ONLY"),
        ("TQue<TPosition::A1, 1> q; // VECIN\n", "AIC_ONLY"),
        ("TBuf<> ub; Mmad(c, a, b, p);", "MIX_AIC_1_2"),
        ("TBuf<> ub; LoadData(0); LoadDataToUb(1); MmadByHand();", "AIV_ONLY"),
        ("LoadData(a, b, LoadData2DParams{});", "AIC_ONLY"),
        ("TBuf<TPosition::VECCALC> ub; SyncAll();", "MIX_AIV_1_0"),
    ],
)
def test_the_type_is_inferred_from_the_units_used(body, expected):
    source = f"__global__ __aicore__ void k() {{ {body} }} __global__ __cube__ void other() {{ Mmad(); }}"
    assert f"k() {{ if (::ascendtile::Describe({{KERNEL_TYPE_{expected}, false" in rewrite_launches(source)


def test_only_the_310p_takes_its_own_types():
    source = "__global__ __aicore__ void k() { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE); }"
    assert "== 2002 ? (KERNEL_TYPE_MIX_VECTOR_CORE) : KERNEL_TYPE_AIV_ONLY, false" in rewrite_launches(source)


def test_a_kernel_is_described():
    text = """__vector__ __global__ void k(GM_ADDR, int);
    template <typename T> __global__ __attribute__((used)) void k(
        GM_ADDR x, Pair<T*, 2> both, int, float f = 1) {}"""
    (kernel,) = find_kernels(Source(text, mask(text)))
    assert (kernel.name, kernel.is_template, kernel.span.line) == ("k", True, 2)
    assert kernel.attribute == "KERNEL_TYPE_AIV_ONLY"
    described = [(parameter.name, parameter.is_pointer) for parameter in kernel.parameters]
    assert described == [("x", True), ("both", False), ("", False), ("f", False)]


@pytest.mark.parametrize(
    "message",
    [
        "\u2018Warp\u2019 is not a member of \u2018AscendC\u2019; did you mean \u2018Exp\u2019?",
        "'Warp' in namespace 'AscendC' does not name a template type",
        "'AscendC::Warp' has not been declared",
        "no member named 'Warp' in namespace 'AscendC'",
        "no template named 'Warp' in namespace 'AscendC'",
    ],
)
def test_either_compilers_wording_names_the_missing_call(message):
    error = explain(f"k.asc:9:3: error: {message}\nk.asc:10:1: error: expected ';'\n")
    assert str(error).startswith(
        "k.asc:9: error[unsupported]: the emulator does not provide `AscendC::Warp`\n"
    )


@pytest.mark.parametrize(
    "log",
    [
        "In file included from k.asc:1:\n/own/a.h: In instantiation of 'f':\n"
        "/own/b.h:3:1:   required from 'g'\n"
        "k.asc:9:3:   required from here\n/own/a.h:5:2: error: no good\n",
        "In file included from k.asc:1:\n/own/a.h:5:2: error: no good\n"
        "/own/b.h:3:1: note: in instantiation of 'f' requested here\n"
        "k.asc:9:3: note: in instantiation of 'g' requested here\n",
    ],
)
def test_an_error_inside_our_headers_is_put_at_the_users_line(log):
    assert str(explain(log, ["/own/"])).startswith("k.asc:9: error[syntax]: no good\n/own/a.h:5: note")
