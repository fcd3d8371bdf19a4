"""`ascendtile cc` under make and CMake."""

import os
import shutil
import sys

import pytest

from ascendtile import settings
from ascendtile.cc import release_stamps
from ascendtile.toolchain.emulator import emulator_toolchain

LISTS = """
cmake_minimum_required(VERSION 3.20)
find_package(ASC REQUIRED)
project(answers LANGUAGES ASC CXX)
add_library(kernels ${KIND} kernel.asc)
target_compile_definitions(kernels PRIVATE BLOCKS=2)
add_executable(answers main.cpp)
target_link_libraries(answers PRIVATE kernels)
"""
KERNEL = """
#include "kernel_operator.h"
#include "base.h"
__global__ __vector__ void Answer(__gm__ int* out) { out[16 * AscendC::GetBlockIdx()] = kBase + MODE; }
void Ask(int* out) { Answer<<<BLOCKS>>>(out); }
"""
BASE = """
constexpr int kBase = %d;
#ifdef ASCENDC_CPU_DEBUG
#define MODE 1
#endif
"""
MAIN = """
#include <cstdio>
#include "acl/acl.h"
void Ask(int* out);
int main() {
  int* out;
  aclrtMalloc((void**)&out, 128, ACL_MEM_MALLOC_HUGE_FIRST);
  Ask(out);
  std::printf("%d %d", out[0], out[16]);
}
"""


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
@pytest.mark.parametrize("kind", ["STATIC", "SHARED"])
def test_a_cmake_project_builds_and_follows_its_headers(project, kind):
    project.write(CMakeLists_txt=LISTS, kernel_asc=KERNEL, base_h=BASE % 40, main_cpp=MAIN)
    emulator_toolchain()  # A first build would outlast the time that a command is given.
    command = project.folder / "ascendtile"
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m ascendtile "$@"\n')
    command.chmod(0o755)
    variables = {
        "PATH": f"{project.folder}:{os.environ['PATH']}",
        "ASCENDTILE_CACHE_DIR": str(settings.cache_dir()),
    }
    package = project.cc("--cmake-dir").strip()
    options = f"-DASC_DIR={package}", f"-DKIND={kind}", "-DCMAKE_ASC_RUN_MODE=cpu"
    project.run("cmake", "-B", "build", *options, **variables)
    project.run("cmake", "--build", "build", **variables)
    assert project.run("build/answers").stdout == "41 41"
    project.write(base_h=BASE % 6).run("cmake", "--build", "build", **variables)
    assert project.run("build/answers").stdout == "7 7"


def test_the_rule_for_make_lists_the_users_files(project):
    project.write(k_cpp='#include <stdio.h>\n#include "a $b.h"\n', **{"a $b_h": ""})
    source, header = f"{project.folder}/k.cpp", f"{project.folder}/a\\ $$b.h"
    project.cc("-c", "k.cpp", "-MMD", "-MP")
    assert (project.folder / "k.d").read_text() == f"k.o: \\\n  {source} \\\n  {header}\n{header}:\n"
    project.cc("-c", "k.cpp", "-MD", "-MT", "other", "-MF", "rule")
    assert (project.folder / "rule").read_text().startswith("other: ")


@pytest.mark.parametrize("inputs", ["old.o", "libold.a", "-L . -lold"])
def test_an_object_of_another_release_is_not_linked(project, monkeypatch, inputs):
    project.write(old_cpp="int Old() { return 0; }", main_cpp="int Old(); int main() { return Old(); }")
    with monkeypatch.context() as patch:
        patch.setattr(release_stamps, "__version__", "0.0.9")
        project.cc("-c", "old.cpp")
        project.cc("-lib", "old.o", "-o", "libold.a")
    assert "was built by ascendtile 0.0.9" in project.cc("main.cpp", *inputs.split(), status=1)
    assert not (project.folder / "a.out").exists()
