"""A flag of a project's CMake files is obeyed as a default build would obey it, or refused at its line."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from project_rig import EXAMPLE

import ascendtile
from ascendtile.projects.kernels import KernelSource
from ascendtile.projects.sources import find_sources

GIVE = "add_ops_compile_options(ALL OPTIONS {})\n"
SEVEN, THREE = GIVE.format("-DLEVEL=7"), GIVE.format("-DLEVEL=3")
PROBED = "execute_process(COMMAND probe OUTPUT_VARIABLE found)\n"

OBEYED = [
    f"if(1)\n{SEVEN}else()\n{THREE}endif()",
    f'if(NOT ("a" STREQUAL "a" OR nothing))\n{THREE}elseif(2 GREATER 1.5 AND UNIX)\n{SEVEN}endif()',
    f'option(WIDE "" ON)\noption(SLOW "")\nIF (WIDE AND NOT SLOW)\n{SEVEN}ENDIF (WIDE)',
    f"set(v 1.10)\nif(v VERSION_GREATER 1.9 AND v MATCHES ^1 AND DEFINED v)\n{SEVEN}endif()",
    f'{SEVEN}if("${{CMAKE_BUILD_TYPE}}x" STREQUAL "Debugx")\n{THREE}endif()',
    f"{SEVEN}#[[\n{THREE}]]\nfunction(never)\n{THREE}endfunction()",
    "set(n 3)\nif(TRUE)\nset(n 7)\nendif()\n" + GIVE.format("-DLEVEL=${n}"),
    "set(f -g)\nlist(APPEND f -DLEVEL=7)\nset(name f)\n" + GIVE.format("${${name}}"),
    'set(n 7 CACHE STRING "the level")\nset(n 3 CACHE STRING "")\n' + GIVE.format('"-DLEVEL=${n}"'),
    "foreach(n RANGE 5 9)\n" + GIVE.format("-DLEVEL=${n}") + "if(n EQUAL 7)\nbreak()\nendif()\nendforeach()",
    "set(ns 3 7)\nforeach(n IN LISTS ns)\n" + GIVE.format("-DLEVEL=${n}") + "endforeach()",
    "function(give n)\n" + GIVE.format("-DLEVEL=${n} ${ARGN}") + "endfunction()\ngive(7 -g)",
    "function(f)\nset(n 7 PARENT_SCOPE)\nset(n 3)\nendfunction()\nf()\n" + GIVE.format("-DLEVEL=${n}"),
    "macro(pick v)\nset(${v} 7)\nendmacro()\npick(n)\n" + GIVE.format("-DLEVEL=${n}"),
    'function(f)\ncmake_parse_arguments(A "" N "" ${ARGN})\n'
    + GIVE.format("-DLEVEL=${A_N}")
    + "endfunction()\nf(N 7)",
    "include(${CMAKE_CURRENT_LIST_DIR}/../seven.cmake)",
    f"{SEVEN}return()\n{THREE}",
]


@pytest.fixture
def project(tmp_path):
    shutil.copytree(EXAMPLE, root := tmp_path / "project")
    kernel = root / "op_kernel/scale_shift.cpp"
    kernel.write_text(kernel.read_text().replace("T(tiling.shift)", "T(LEVEL)"))
    (root / "seven.cmake").write_text(SEVEN)
    return root


def source_of(root, text, soc="ascend910b"):
    (root / "op_kernel/CMakeLists.txt").write_text(text)
    file = root / "op_kernel/scale_shift.cpp"
    return KernelSource(file, find_sources(root).kernel_flags(file, "ScaleShift", soc))


@pytest.mark.parametrize("text", OBEYED, ids=range(len(OBEYED)))
def test_what_a_default_build_does_is_obeyed(project, text):
    assert source_of(project, text).defines == ["LEVEL=7"]


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_itself_agrees(project):
    printing = 'function(add_ops_compile_options)\nmessage("${ARGV}")\nendfunction()\n'
    for text in OBEYED:
        (script := project / "op_kernel/script.cmake").write_text(
            f"cmake_policy(VERSION 3.16)\n{printing}{text}"
        )
        said = subprocess.run(["cmake", "-P", script], capture_output=True, text=True, check=True).stderr
        assert "-DLEVEL=7" in said.splitlines()[-1], text


@pytest.mark.parametrize(
    "text",
    [
        f"add_ops_compile_options(ScaleShift OPTIONS -D LEVEL=7)\n{THREE}",
        f"{SEVEN}add_ops_compile_options(Other OPTIONS -DLEVEL=3)",
        f"{THREE}npu_op_kernel_options(k all COMPUTE_UNIT Ascend310P3 Ascend910B1 OPTIONS -DLEVEL=7)",
        f"foreach(u ${{ASCEND_COMPUTE_UNIT}})\nif(u STREQUAL ascend910b)\n{SEVEN}endif()\nendforeach()",
        GIVE.format('"-DLEVEL=7 -DGONE" -UGONE'),
        f"{SEVEN}{PROBED}if(found)\n{GIVE.format('-g -DUNUSED')}endif()",
    ],
    ids=range(6),
)
def test_options_by_operator_and_soc(project, text):
    assert source_of(project, text).defines == ["LEVEL=7"]


def test_the_preset_and_the_root_set_variables(project):
    preset = {"name": "default", "cacheVariables": {"WIDE": {"type": "BOOL", "value": "True"}}}
    (project / "CMakePresets.json").write_text(json.dumps({"configurePresets": [preset]}))
    (project / "CMakeLists.txt").write_text(
        "if(WIDE)\nset(n 7)\nendif()\nadd_subdirectory(op_kernel)\nset(n 3)"
    )
    assert source_of(project, GIVE.format("-DLEVEL=${n}")).defines == ["LEVEL=7"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"{PROBED}if(found)\n{SEVEN}endif()", 3),
        (f"if(TARGET other)\nelse()\n{SEVEN}endif()", 3),
        (PROBED + GIVE.format("-DLEVEL=${found}"), 2),
        (PROBED + GIVE.format("${found}"), 2),
        (f"{PROBED}add_ops_compile_options(${{found}} OPTIONS -DLEVEL=7)", 2),
        (f"{PROBED}if(found)\nlist(APPEND f -DLEVEL=7)\nendif()\n" + GIVE.format("${f}"), 5),
        (f"{PROBED}set(n 3)\nif(found)\nset(n 7)\nendif()\n" + GIVE.format("-DLEVEL=${n}"), 6),
        (f"{PROBED}if(found)\nreturn()\nendif()\n{SEVEN}", 5),
        (f"{PROBED}foreach(each ${{found}})\n{SEVEN}endforeach()", 3),
        (f"{PROBED}foreach(n 1)\nif(found)\nreturn()\nendif()\nendforeach()\n{SEVEN}", 7),
        (f"{PROBED}if(found)\n{GIVE.format('--cce-auto-sync=off')}endif()", 3),
        ("\nadd_compile_definitions(LEVEL=7)", 2),
        ("set_source_files_properties(scale_shift.cpp PROPERTIES COMPILE_DEFINITIONS LEVEL=7)", 1),
        ("function(f)\nf()\nendfunction()\nf()", 2),
        (f"if(TRUE)\n{SEVEN}", 1),
    ],
    ids=range(15),
)
def test_what_only_a_real_build_knows_is_refused(project, text, line):
    with pytest.raises(ascendtile.Error) as refusal:
        source_of(project, text)
    assert str(refusal.value.span) == f"{project}/op_kernel/CMakeLists.txt:{line}"


@pytest.mark.parametrize(
    "text",
    [
        "if(UNIX)\nadd_definitions(-DSIZE=2)\nendif()",
        "add_compile_options(-Wall -DSIZE=2)",
        'set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -O2 -DSIZE=2")',
        "target_compile_definitions(tiling INTERFACE $<$<CONFIG:Release>:SIZE=2> $<$<CONFIG:Debug>:SIZE=3>)",
    ],
    ids=range(4),
)
def test_the_hosts_macros(project, text):
    (project / "CMakeLists.txt").write_text(f"add_definitions(-D_GLIBCXX_USE_CXX11_ABI=0)\n{text}")
    assert [flag for flag in find_sources(project).host_flags() if flag.startswith("-D")] == ["-DSIZE=2"]


def test_the_kernel_is_built_and_checked_as_its_flags_say(project):
    text = f"if(NOT WIN32)\n{SEVEN}endif()\n"
    assert source_of(project, text).has_auto_sync
    x = np.arange(40, dtype="float32")
    np.testing.assert_array_equal(ascendtile.load_operator(project)(x, scale=2, shift=1), x * 2 + 7)
    # The example leaves the barrier between its two vector calls to BiSheng.
    source_of(project, text + GIVE.format("--cce-auto-sync=off"))
    with pytest.raises(ascendtile.Error, match=r"error\[race\]"):
        ascendtile.load_operator(project)(x, scale=2, shift=1)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_file_in_utf16_is_refused_as_such(project, encoding):
    (project / "seven.cmake").write_text(SEVEN, encoding)
    with pytest.raises(ascendtile.Error, match="saved as UTF-16"):
        source_of(project, "include(${CMAKE_CURRENT_LIST_DIR}/../seven.cmake)")
