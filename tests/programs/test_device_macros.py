"""Host code does not see the macros that the chip's compiler gives device code."""

import pytest
from native_rig import HEAD

import ascendtile

PROGRAM = (
    HEAD
    + """#include "acl/acl.h"
{before}
__global__ __aicore__ void mark(__gm__ int32_t* y, int32_t value) {{
#if __NPU_ARCH__ == 2201
  y[0] = value;
#endif
}}
int main() {{
  int32_t *y, seen = 0;
  aclrtMalloc((void**)&y, 4, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemset(y, 4, 0, 4);
{inside}
  aclrtSynchronizeDevice();
  aclrtMemcpy(&seen, 4, y, 4, ACL_MEMCPY_DEVICE_TO_HOST);
  printf("%d", seen);
}}
"""
)
LAUNCH = "  mark<<<1, nullptr, nullptr>>>(y, 7);"
BY_NAME = "  mark<<<1, nullptr, nullptr>>>(y, VALUE);"
REFUSED = {
    "if": ("", f"#if __NPU_ARCH__ == 2201  // here\n{LAUNCH}\n#endif"),
    "ifdef": ("", f"#ifdef __DAV_C220_VEC__  // here\n{LAUNCH}\n#endif"),
    "cube": ("", f"#if defined(__DAV_C220_CUBE__)  // here\n{LAUNCH}\n#endif"),
    "else": ("", f"#ifndef __CCE_AICORE__  // here\n  seen = 1;\n#else\n{LAUNCH}\n#endif"),
    "elif": ("", f"#if defined(OTHER)\n#elif __CCE_AICORE__ > 200  // here\n#if 1\n{LAUNCH}\n#endif\n#endif"),
    "call": (
        "void Start(int32_t* y);",
        "#ifdef __NPU_ARCH__  // here\n  Start(y);\n#endif\n}\nvoid Start(int32_t* y) {\n  int seen;\n"
        + LAUNCH,
    ),
    "core": ("", f"  if ASCEND_IS_AIV {{  // here\n{LAUNCH}\n  }}"),
    "derived": ("#ifdef __NPU_ARCH__  // here\n#define ON_CHIP\n#endif", f"#ifdef ON_CHIP\n{LAUNCH}\n#endif"),
    "macro": ("#if __NPU_ARCH__  // here\n#define VALUE 7\n#else\n#define VALUE 1\n#endif", BY_NAME),
    "constant": (
        "#if __NPU_ARCH__  // here\nconstexpr int kBase = 7;\n#else\nconstexpr int kBase = 1;\n#endif\n"
        "namespace sizes { const int VALUE = kBase; }\nusing sizes::VALUE;",
        BY_NAME,
    ),
    "member": (
        "struct Sizes {\n#ifdef __CCE_AICORE__  // here\n  int more;\n#endif\n  int rows;\n};",
        "  seen = sizeof(Sizes);",
    ),
}
ACCEPTED = {
    "device constants": (
        "#if __NPU_ARCH__ == 2201\nconstexpr int kRows = 8;\n"
        "constexpr int Twice() { return 2 * kRows; }\n#endif\n"
        "struct Sizes {\n  int rows;\n#ifdef __NPU_ARCH__\n"
        "  __aicore__ int Rows() { return rows; }\n#endif\n};",
        f"  Sizes sizes{{}};\n{LAUNCH}",
    ),
    "same on both sides": ("", f"#if __NPU_ARCH__ == 3510\n  return 1;\n#else\n{LAUNCH}\n#endif"),
    "only for the host": (
        "#ifndef __CCE_AICORE__\n#include <vector>\n#endif",
        f"#if !defined(__NPU_ARCH__)\n  std::vector<int> unused;\n{LAUNCH}\n#endif",
    ),
}


@pytest.mark.parametrize("form", REFUSED)
def test_host_code_that_depends_on_one_is_refused_at_the_test(project, form):
    before, inside = REFUSED[form]
    project.write(main_asc=PROGRAM.format(before=before, inside=inside))
    output = project.cc("main.asc", status=1)
    assert output.startswith(f"{project.here('main.asc', 'here')}: error[illegal]")
    assert not (project.folder / "a.out").exists()


@pytest.mark.parametrize("form", ACCEPTED)
def test_what_launches_on_the_chip_launches_here(project, form):
    before, inside = ACCEPTED[form]
    project.write(main_asc=PROGRAM.format(before=before, inside=inside)).cc("main.asc")
    assert project.run("./a.out").stdout == "7"


def test_a_lost_statement_that_may_be_harmless_is_a_latent_finding(project):
    inside = f"#if __NPU_ARCH__ == 2201  // here\n  seen = 1;\n#endif\n{LAUNCH}"
    project.write(main_asc=PROGRAM.format(before="", inside=inside))
    with ascendtile.checking() as findings:
        project.cc("main.asc")
    assert [(str(it.span), it.is_error, it.is_undefined) for it in findings] == [
        (project.here("main.asc", "here"), True, False)
    ]


def test_a_file_with_no_device_code_is_built_as_the_host_sees_it(project):
    header = "#ifdef __CCE_AICORE__\nconstexpr int kSide = 1;\n#else\nconstexpr int kSide = 2;\n#endif\n"
    project.write(side_h=header, main_cpp='#include "side.h"\nint main() { return kSide; }\n').cc("main.cpp")
    project.run("./a.out", status=2)


def test_a_launch_by_name_from_another_file_is_held_to_the_same(project):
    kernel = HEAD + 'extern "C" __global__ __aicore__ void idle(int) {}\n'
    main = """#include "aclrtlaunch_idle.h"
int main() {
#if __CCE_AICORE__ == 220  // here
  ACLRT_LAUNCH_KERNEL(idle)(1, nullptr, 0);
#endif
}
"""
    output = project.write(idle_cpp=kernel, main_cpp=main).cc("idle.cpp", "main.cpp", status=1)
    assert output.startswith(project.here("main.cpp", "here"))
    assert "this launch never happens" in output
