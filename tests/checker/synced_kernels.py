"""Kernels that are synchronised by hand, for `test_mutants.py` to break. The last parameter is the result."""

import tilelang.language as T

ROWS, COLS, ITERS = 16, 64, 6
TALL = (2 * ITERS * ROWS, COLS)
SIDE = 32


def add(X: T.Tensor(TALL, "float32"), Y: T.Tensor(TALL, "float32"), Z: T.Tensor(TALL, "float32")):
    with T.Kernel(ITERS, is_npu=True) as (cid, vid):
        x = T.alloc_ub((ROWS, COLS), "float32")
        y = T.alloc_ub((ROWS, COLS), "float32")
        z = T.alloc_ub((ROWS, COLS), "float32")
        with T.Scope("V"):
            T.copy(X[(2 * cid + vid) * ROWS, 0], x)
            T.copy(Y[(2 * cid + vid) * ROWS, 0], y)
            T.barrier_all()
            T.tile.add(z, x, y)
            T.barrier_all()
            T.copy(z, Z[(2 * cid + vid) * ROWS, 0])


def double_buffered(X: T.Tensor(TALL, "float32"), Y: T.Tensor(TALL, "float32")):
    with T.Kernel(1, is_npu=True) as (_, vid):
        x = T.alloc_ub((2, ROWS, COLS), "float32")
        y = T.alloc_ub((2, ROWS, COLS), "float32")
        with T.Scope("V"):
            for stage in T.serial(2):
                T.set_flag("v", "mte2", stage)
                T.set_flag("mte3", "v", stage)
            for i in T.serial(ITERS):
                T.wait_flag("v", "mte2", i % 2)
                T.copy(X[(2 * i + vid) * ROWS, 0], x[i % 2, :, :])
                T.set_flag("mte2", "v", i % 2)
                T.wait_flag("mte2", "v", i % 2)
                T.wait_flag("mte3", "v", i % 2)
                T.tile.abs(y[i % 2, :, :], x[i % 2, :, :])
                T.set_flag("v", "mte2", i % 2)
                T.set_flag("v", "mte3", i % 2)
                T.wait_flag("v", "mte3", i % 2)
                T.copy(y[i % 2, :, :], Y[(2 * i + vid) * ROWS, 0])
                T.set_flag("mte3", "v", i % 2)
            for stage in T.serial(2):
                T.wait_flag("v", "mte2", stage)
                T.wait_flag("mte3", "v", stage)


def relay(X: T.Tensor(TALL, "float32"), Y: T.Tensor(TALL, "float32")):
    with T.Kernel(1, is_npu=True) as (_, vid):
        x = T.alloc_ub((ROWS, COLS), "float32")
        with T.Scope("V"):
            for i in T.serial(ITERS):
                T.copy(X[(2 * i + vid) * ROWS, 0], x)
                T.set_flag("mte2", "mte3", 0)
                T.wait_flag("mte2", "mte3", 0)
                T.copy(x, Y[(2 * i + vid) * ROWS, 0])
                T.set_flag("mte3", "mte2", 0)
                T.wait_flag("mte3", "mte2", 0)


def sum_of_squares(X: T.Tensor(TALL, "float32"), Y: T.Tensor((2 * ROWS, COLS), "float32")):
    with T.Kernel(1, is_npu=True) as (_, vid):
        x = T.alloc_ub((ROWS, COLS), "float32")
        square = T.alloc_ub((ROWS, COLS), "float32")
        total = T.alloc_ub((ROWS, COLS), "float32")
        with T.Scope("V"):
            T.tile.fill(total, 0.0)
            for i in T.serial(ITERS):
                T.copy(X[(2 * i + vid) * ROWS, 0], x)
                T.set_flag("mte2", "v", 0)
                T.wait_flag("mte2", "v", 0)
                T.tile.mul(square, x, x)
                T.set_flag("v", "mte2", 0)
                T.wait_flag("v", "mte2", 0)
                T.pipe_barrier("v")
                T.tile.add(total, total, square)
                T.pipe_barrier("v")
            T.set_flag("v", "mte3", 0)
            T.wait_flag("v", "mte3", 0)
            T.copy(total, Y[vid * ROWS, 0])


def scalar_patch(X: T.Tensor((2, COLS), "float32"), Y: T.Tensor((2, COLS), "float32")):
    with T.Kernel(1, is_npu=True) as (_, vid):
        x = T.alloc_ub((COLS,), "float32")
        y = T.alloc_ub((COLS,), "float32")
        with T.Scope("V"):
            T.copy(X[vid, :], x)
            T.set_flag("mte2", "v", 0)
            T.wait_flag("mte2", "v", 0)
            T.tile.abs(y, x)
            T.set_flag("v", "s", 0)
            T.wait_flag("v", "s", 0)
            y[0] = y[1] + y[2]
            T.set_flag("s", "mte3", 0)
            T.wait_flag("s", "mte3", 0)
            T.copy(y, Y[vid, :])


def overwritten_columns(X: T.Tensor((4, COLS), "float32"), Y: T.Tensor((2, COLS + 32), "float32")):
    with T.Kernel(1, is_npu=True) as (_, vid):
        first = T.alloc_ub((COLS,), "float32")
        second = T.alloc_ub((COLS,), "float32")
        with T.Scope("V"):
            T.copy(X[2 * vid, :], first)
            T.copy(X[2 * vid + 1, :], second)
            T.set_flag("mte2", "mte3", 0)
            T.wait_flag("mte2", "mte3", 0)
            T.copy(first, Y[vid, 0:COLS])
            T.pipe_barrier("mte3")
            T.copy(second, Y[vid, 32 : COLS + 32])


def matmul(
    A: T.Tensor((SIDE, ITERS * SIDE), "float16"),
    B: T.Tensor((ITERS * SIDE, SIDE), "float16"),
    C: T.Tensor((SIDE, SIDE), "float32"),
):
    with T.Kernel(1, is_npu=True) as (_, _vid):
        a = T.alloc_L1((SIDE, SIDE), "float16")
        b = T.alloc_L1((SIDE, SIDE), "float16")
        left = T.alloc_L0A((SIDE, SIDE), "float16")
        right = T.alloc_L0B((SIDE, SIDE), "float16")
        c = T.alloc_L0C((SIDE, SIDE), "float32")
        with T.Scope("C"):
            for k in T.serial(ITERS):
                T.copy(A[0, k * SIDE], a)
                T.copy(B[k * SIDE, 0], b)
                T.barrier_all()
                T.copy(a, left)
                T.copy(b, right)
                T.barrier_all()
                T.mma(left, right, c, init=(k == 0))
                T.barrier_all()
            T.copy(c, C)


def staged_matmul(
    A: T.Tensor((SIDE, ITERS * SIDE), "float16"),
    B: T.Tensor((ITERS * SIDE, SIDE), "float16"),
    C: T.Tensor((SIDE, SIDE), "float32"),
):
    with T.Kernel(1, is_npu=True) as (_, _vid):
        a = T.alloc_L1((SIDE, SIDE), "float16")
        b = T.alloc_L1((SIDE, SIDE), "float16")
        left = T.alloc_L0A((SIDE, SIDE), "float16")
        right = T.alloc_L0B((SIDE, SIDE), "float16")
        c = T.alloc_L0C((SIDE, SIDE), "float32")
        with T.Scope("C"):
            for k in T.serial(ITERS):
                T.copy(A[0, k * SIDE], a)
                T.copy(B[k * SIDE, 0], b)
                T.set_flag("mte2", "mte1", 0)
                T.wait_flag("mte2", "mte1", 0)
                T.copy(a, left)
                T.copy(b, right)
                T.set_flag("mte1", "mte2", 0)
                T.wait_flag("mte1", "mte2", 0)
                T.set_flag("mte1", "m", 0)
                T.wait_flag("mte1", "m", 0)
                T.mma(left, right, c, init=(k == 0))
                T.set_flag("m", "mte1", 0)
                T.wait_flag("m", "mte1", 0)
            T.set_flag("m", "fix", 0)
            T.wait_flag("m", "fix", 0)
            T.copy(c, C)


def cube_to_vector(
    A: T.Tensor((ITERS * SIDE, SIDE), "float16"),
    B: T.Tensor((SIDE, SIDE), "float16"),
    W: T.Tensor((SIDE, SIDE), "float32"),
    Y: T.Tensor((ITERS * SIDE, SIDE), "float32"),
):
    with T.Kernel(1, is_npu=True) as (_, vid):
        a = T.alloc_L1((SIDE, SIDE), "float16")
        b = T.alloc_L1((SIDE, SIDE), "float16")
        c = T.alloc_L0C((SIDE, SIDE), "float32")
        half = T.alloc_ub((SIDE // 2, SIDE), "float32")
        with T.Scope("C"):
            T.copy(B, b)
            for i in T.serial(ITERS):
                T.copy(A[i * SIDE, 0], a)
                T.barrier_all()
                T.gemm_v0(a, b, c, init=True)
                T.barrier_all()
                T.copy(c, W)
                T.set_cross_flag("FIX", 0)
                T.wait_cross_flag(1)
        with T.Scope("V"):
            for i in T.serial(ITERS):
                T.wait_cross_flag(0)
                T.copy(W[vid * SIDE // 2, 0], half)
                T.set_cross_flag("MTE2", 1)
                T.barrier_all()
                T.copy(half, Y[i * SIDE + vid * SIDE // 2, 0])
                T.barrier_all()


def vector_to_cube(
    A: T.Tensor((SIDE, SIDE), "float16"),
    W: T.Tensor((SIDE, SIDE), "float16"),
    C: T.Tensor((SIDE, SIDE), "float32"),
):
    with T.Kernel(1, is_npu=True) as (_, vid):
        half = T.alloc_ub((SIDE // 2, SIDE), "float16")
        a = T.alloc_L1((SIDE, SIDE), "float16")
        c = T.alloc_L0C((SIDE, SIDE), "float32")
        with T.Scope("V"):
            T.copy(A[vid * SIDE // 2, 0], half)
            T.barrier_all()
            T.tile.relu(half, half)
            T.barrier_all()
            T.copy(half, W[vid * SIDE // 2, 0])
            T.set_cross_flag("MTE3", 0)
        with T.Scope("C"):
            T.wait_cross_flag(0)
            T.copy(W, a)
            T.barrier_all()
            T.gemm_v0(a, a, c, init=True)
            T.barrier_all()
            T.copy(c, C)


def swap_halves(X: T.Tensor(TALL, "float32"), W: T.Tensor(TALL, "float32"), Y: T.Tensor(TALL, "float32")):
    with T.Kernel(ITERS, is_npu=True) as (cid, vid):
        x = T.alloc_ub((ROWS, COLS), "float32")
        with T.Scope("V"):
            T.copy(X[(2 * cid + vid) * ROWS, 0], x)
            T.barrier_all()
            T.copy(x, W[(2 * cid + vid) * ROWS, 0])
            T.set_cross_flag("MTE3", 0, 1)
            T.wait_cross_flag(0)
            T.copy(W[(2 * cid + 1 - vid) * ROWS, 0], x)
            T.barrier_all()
            T.copy(x, Y[(2 * cid + vid) * ROWS, 0])


def rotate_blocks(X: T.Tensor(TALL, "float32"), W: T.Tensor(TALL, "float32"), Y: T.Tensor(TALL, "float32")):
    with T.Kernel(ITERS, is_npu=True) as (cid, vid):
        x = T.alloc_ub((ROWS, COLS), "float32")
        with T.Scope("V"):
            T.copy(X[(2 * cid + vid) * ROWS, 0], x)
            T.barrier_all()
            T.copy(x, W[(2 * cid + vid) * ROWS, 0])
            T.set_cross_flag("MTE3", 0, 0)
            T.wait_cross_flag(0)
            T.copy(W[(2 * ((cid + 1) % ITERS) + vid) * ROWS, 0], x)
            T.barrier_all()
            T.copy(x, Y[(2 * cid + vid) * ROWS, 0])
