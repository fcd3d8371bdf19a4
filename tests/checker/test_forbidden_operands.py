"""Operands and formats that the emulator could run, and that Huawei's manual forbids."""

import pytest
from misuse_rig import Case, Cases

EXACT = "RoundMode::CAST_NONE"


def undefined(body, says, kind="illegal"):
    return Case(body, kind, says)


def latent(body, says):
    return Case(body, "illegal", says, undefined=False)


def nd_to_nz(column_stride, row_stride):
    return f"DataCopy(l1, x, Nd2NzParams(1, 16, 16, 0, 16, {column_stride}, {row_stride}, 0));"


VECTOR = Cases(
    {
        "a destination ahead of its source": undefined("load(); @Add(u[8], u, v, 64);", "overlap in part"),
        "a destination behind its source": latent("load(); @Add(u, v, u[8], 64);", "overlap in part"),
        "a block that its own repeat overwrites": undefined(
            "load(); @Div(u, u, u, 64, 1, {1, 1, 0, 8, 8, 0});", "overlap in part"
        ),
        "a shifted Select": undefined(
            "load(); @Select(u[8], v.ReinterpretCast<uint8_t>(), u, 0.0f,"
            "SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);",
            "overlap in part",
        ),
        "the two halves of a repeat": Case("load(); Add(u, u, u[32], 32);"),
        "woven blocks": Case("load(); Add(u, u, u[8], 64, 1, {2, 2, 2, 16, 16, 16});"),
        "widening in place": undefined(f"load(); @Cast(u, hu, {EXACT}, 64);", "overlap in part"),
        "widening from the upper half": Case(f"load(); Cast(u, hu[256], {EXACT}, 256);"),
        "narrowing in place": Case(f"load(); Cast(hu, u, {EXACT}, 50, 1, {{1, 1, 4, 8}});"),
        "Axpy from its own halves": undefined("load(); @Axpy(u, hu[64], half(2), 64);", "overlap in part"),
        "Brcb with a block stride of 0": undefined("load(); @Brcb(v, u, 1, {0, 8});", "dstBlkStride of 0"),
        "mask bits beyond the repeat": latent(
            "load(); uint64_t bits[2] = {1, 1}; @Abs(v, u, bits, 1, {1, 1, 8, 8});", "bit 64"
        ),
        "every mask bit": Case("load(); uint64_t bits[2] = {~0ul, ~0ul}; Abs(v, u, bits, 1, {1, 1, 8, 8});"),
        "GM between two elements": latent(
            "GlobalTensor<float> odd; odd.SetGlobalBuffer((float*)((char*)x_ + 2)); @DataCopy(u, odd, 8);",
            "aligned to its elements",
        ),
        "GM between two blocks": Case("DataCopy(u, x[1], 8);"),
        "rows from NZ that overlap": undefined(
            "load(); @DataCopy(y, u, Nz2NdParamsFull(1, 4, 32, 1, 4, 16, 1));", "more than once", "race"
        ),
        "another queue's tensor": latent(
            "TPipe pipe; TQue<TPosition::VECIN, 1> p, q; pipe.InitBuffer(p, 1, 32);"
            "pipe.InitBuffer(q, 1, 32);"
            "auto tile = p.AllocTensor<float>(); @q.EnQue(tile); q.DeQue<float>(); p.FreeTensor(tile);",
            "did not come from",
        ),
        "a precision": latent('@AscendC::printf("%.2f", 1.0f);', "has no %.2f"),
        "an exponent": latent('@PRINTF("%e", 1.0f);', "has no %e"),
        "a tab": latent(r'@PRINTF("a\tb");', "control character"),
        "a float as an integer": latent('@PRINTF("%d", 1.0f);', "another type"),
        "too few values": latent('@PRINTF("%d %d", 1);', "is given 1"),
        "the chip's formats": Case(
            r'PRINTF("%d %lu %llx %f %s %p 100%%\n", 1, 2ul, 3ull, half(1), "a", x_);'
        ),
    }
)

CUBE = Cases(
    {
        "columns of NZ that overlap": undefined(f"@{nd_to_nz(8, 1)}", "more than once", "race"),
        "columns of NZ": Case(nd_to_nz(16, 1)),
        "columns of NZ that are woven together": Case(nd_to_nz(3, 2)),
        "rows of a result that overlap": undefined(
            "multiply(); @Fixpipe(y, c, FixpipeParamsV220(16, 16, 16, 8, false));", "more than once", "race"
        ),
        "rows of a result": Case("multiply(); Fixpipe(y, c, FixpipeParamsV220(16, 16, 16, 16, false));"),
    },
    "cube",
)


@pytest.mark.parametrize("name", VECTOR)
def test_vector_core(name):
    VECTOR.verify(name)


@pytest.mark.parametrize("name", CUBE)
def test_cube_core(name):
    CUBE.verify(name)
