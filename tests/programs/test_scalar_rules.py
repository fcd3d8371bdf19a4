"""Scalar code that BiSheng refuses in device functions."""

import pytest
from native_rig import COMPILERS, build, compile_only, marked

from ascendtile import Error

KERNEL = """
extern "C" float expf(float) noexcept;
using Count = uint16_t;
struct Sizes {{ uint32_t width; double scale; }};
template <typename T, typename U>
__aicore__ inline T As(U value) {{
  return T(value);  // template
}}
extern "C" __global__ __aicore__ void run(__gm__ float* y, uint32_t n, Count few, int32_t i, float f, half h,
                                          bfloat16_t b, Sizes sizes) {{
  GlobalTensor<bfloat16_t> shorts;
  GlobalTensor<half> halves;
  {statement}  // here
}}
"""
REFUSED = {
    "y[0] = f / static_cast<float>(n);": "unsigned",
    "float wide = (float)few; y[0] = wide + n;": "unsigned",
    "y[0] = (float)sizes.width;": "unsigned",
    "y[size_t(f)] = 0;": "unsigned",
    "halves.SetValue(0, half(n));": "unsigned",
    "for (int k = 0; k < i; ++k) y[k] = 0; for (uint64_t k = 0; k < n; ++k) y[k] = float(k);": "unsigned",
    "y[0] = As<float>(n);": "unsigned",
    "y[0] = h * f;": "arithmetic",
    "if (h > halves.GetValue(0)) y[0] = 1;": "compare",
    "h += half(1); halves.SetValue(0, h);": "arithmetic",
    "double sum = 0;\nfor (int k = 0; k < i; ++k) sum += y[k];": "double",
    "y[0] = f * sizes.scale;": "double",
    "y[0] = double(i) / 3;": "double",
    "y[0] = static_cast<float>(b);": "bfloat16_t",
    "shorts.SetValue(0, bfloat16_t(f));": "bfloat16_t",
    "shorts.SetValue(0, f);": "bfloat16_t",
    "y[0] = expf(f);": "mathematical",
}
LEGAL = """
  constexpr uint32_t kWidth = 64;
  const uint64_t height = 3;
  y[0] = 1.0f / kWidth + height + uint32_t(2.5f) + float(sizeof(Sizes));
  y[1] = float(int32_t(n)) + float(int64_t(few)) + few * f + As<float>(i) + (n > 3);
  y[uint32_t(int64_t(f))] = f * 0.3 + 1.0 / sqrt(f);
  y[3] = (float)1.0 / n + float(i) * sizes.width;
  halves.SetValue(3, static_cast<half>(f / n));
  auto root = sqrt(f);
  y[2] = root * 2;
  for (uint32_t k = 0; k < n; ++k) y[k] = 0;
  for (int k = 0; k < i; ++k) y[k] = k;
  halves.SetValue(0, half(float(h) * f));
  halves.SetValue(1, half(1) / half(3) + 1);
  halves.SetValue(2, half(8u));
  shorts.SetValue(0, bfloat16_t(0.5f));
  shorts.SetValue(1, ToBfloat16(ToFloat(b) * f));
  shorts.SetValue(2, b);
  shorts.SetValue(3, 0);
  printf("%f %f", f, h);
"""
HOST = """
#include <cmath>
double Host(uint32_t n, half h, bfloat16_t b) { return std::exp(double(n)) + h * h + float(b); }
"""


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("statement", REFUSED)
def test_it_is_refused_at_its_line(tmp_path, compiler, statement):
    with pytest.raises(Error, match=REFUSED[statement]) as raised:
        compile_only(tmp_path, KERNEL.format(statement=statement), compiler)
    assert raised.value.kind == "illegal"
    assert raised.value.span == marked(tmp_path, "template" if "As<" in statement else "here")


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_constants_signed_integers_and_host_code_are_free(tmp_path, compiler, level):
    compile_only(tmp_path, KERNEL.format(statement=LEGAL) + HOST, compiler, level)
    assert (tmp_path / "unit0.o").exists()


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("call", ["std::exp(f)", "std::sqrt(f)", "std::pow(f, 3)", "std::floor(f)"])
def test_the_standard_library_is_the_hosts(tmp_path, compiler, call):
    with pytest.raises(Error, match="mathematical") as raised:
        compile_only(tmp_path, HOST + KERNEL.format(statement=f"y[0] = {call};"), compiler)
    assert raised.value.span == marked(tmp_path, "here")


def test_the_cpu_debugger_takes_anything(tmp_path):
    compile_only(tmp_path, KERNEL.format(statement="y[0] = float(n);"), "g++", "-DASCENDC_CPU_DEBUG=1")
    assert (tmp_path / "unit0.o").exists()


def test_a_second_build_is_refused_too(tmp_path):
    for _ in range(2):
        with pytest.raises(Error, match="unsigned"):
            build(tmp_path, KERNEL.format(statement="y[0] = float(n);"))
