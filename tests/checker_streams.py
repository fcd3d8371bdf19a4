"""Random instruction streams, with every byte of each op listed, and a kernel that runs them."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from checker_rig import PRELUDE
from harness import snippet

from ascendtile.hardware import DAV_2201, Core, Pipe

CUBE = 2
GM_WORDS, UB_WORDS = 1024, 512
PIPES = ["S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL"]
CUBE_EVENTS = [pair for pair in combinations(Pipe, 2) if DAV_2201.has_event(Core.CUBE, *pair)]

# `p` holds an op's arguments, and `gm` is the tensor that the first one picks.
CALLS = {
    "set": "ascendtile::SetFlag(pipe_t(p[0]), pipe_t(p[1]), p[2], site)",
    "wait": "ascendtile::WaitFlag(pipe_t(p[0]), pipe_t(p[1]), p[2], site)",
    "barrier": "ascendtile::Barrier(pipe_t(p[0]), site)",
    "cross set": "ascendtile::SetCrossFlag(p[0], pipe_t(p[1]), p[2], site)",
    "cross wait": "ascendtile::WaitCrossFlag(p[0], site)",
    "load": "DataCopy(buffer[p[2]], gm[p[1]], DataCopyParams(p[3], p[4], p[5], p[6]), site)",
    "store": "DataCopy(gm[p[1]], buffer[p[2]], DataCopyParams(p[3], p[4], p[6], p[5]), site)",
    "exact store": """if (p[7]) SetAtomicAdd<int>();
        DataCopyPad(gm[p[1]], buffer[p[2]], DataCopyExtParams(p[3], 4 * p[4], p[6], 4 * p[5], 0), site);
        SetAtomicNone()""",
    "adds": """uint64_t mask[2] = {uint32_t(p[0]) | uint64_t(p[1]) << 32, 0};
        Adds(buffer[p[2]], buffer[p[3]], 1, mask, p[4], UnaryRepeatParams(p[5], p[6], 16, 16), site)""",
    "get": "p[0] == 2 ? buffer.GetValue(p[1], site) : gm.GetValue(p[1], site)",
    "put": "p[0] == 2 ? buffer.SetValue(p[1], at, site) : gm.SetValue(p[1], at, site)",
    "stage": """LoadData(At<half>(p[0] ? TPosition::B2 : TPosition::A2, 512 * p[1]), At<half>(TPosition::A1),
        LoadData2DParams(p[2], p[3], p[4], 0, 0, false, 0), site)""",
    "multiply": """Mmad(At<float>(TPosition::CO1, 1024 * p[0]), At<half>(TPosition::A2, 512 * p[1]),
        At<half>(TPosition::B2, 512 * p[2]), MmadParams(16, 16 * p[3], 16, 0, false, p[4]), site)""",
    "fixpipe": """GlobalTensor<float> to; to.SetGlobalBuffer((float*)gm.GetPhyAddr());
        SetFixpipeNz2ndFlag(1, 0, 0);
        DataCopy(to[p[1]], At<float>(TPosition::CO1, 1024 * p[2]),
          DataCopyCO12DstParams(16, p[3], p[4], 16, NoQuant, 0, false, true), site)""",
}


def interpreter():
    """An op's line is its position in the table, which is read through a pointer that no check sees."""
    cases = "\n".join(f"case {code}: {{ {call}; break; }}" for code, call in enumerate(CALLS.values(), 1))
    body = f"""
    const bool cube = ASCEND_IS_AIC;
    const auto buffer = At<int>(cube ? TPosition::A1 : TPosition::VECCALC);
    for (int at = 0; table_[16 * at]; ++at) {{
      const int *op = table_ + 16 * at, *p = op + 3;
      if (op[1] != GetBlockIdx() / (cube ? 1 : 2) || op[2] != (cube ? 2 : GetSubBlockIdx())) continue;
      const ascendtile::Site site{{"stream", at}};
      auto gm = p[0] ? h : g;
      switch (op[0]) {{ {cases} }}
    }}"""
    return snippet(body, "mixed", PRELUDE, table="int*", g="int*", h="int*")


@dataclass
class Op:
    """A byte is a memory and an address in it."""

    kind: str
    block: int
    core: int
    pipe: str
    arguments: list
    reads: set = field(default_factory=set)
    writes: set = field(default_factory=set)
    adds: set = field(default_factory=set)
    flow: dict = field(default_factory=dict)
    """For each byte that is written, those that it is computed from."""
    sets: tuple = ()
    """The ops that release a wait."""

    @property
    def code(self):
        return list(CALLS).index(self.kind) + 1

    @cached_property
    def touched(self):
        return self.reads | self.writes | self.adds

    @property
    def agent(self):
        return self.block, self.core, self.pipe


def rows(memory, word, count, words, gap):
    return [
        (memory, 4 * (word + row * (words + gap)) + byte) for row in range(count) for byte in range(4 * words)
    ]


class Generator:
    """Every wait comes after its sets, so no stream hangs."""

    def __init__(self, rng, blocks):
        self.rng, self.blocks, self.ops = rng, blocks, []
        self.pending = {}
        self.seen = set()

    def stream(self, cores, length, sync):
        while sum(bool(op.reads or op.writes) for op in self.ops) < length:
            self.block, self.core = self.rng.choice(cores)
            if self.rng.random() < sync:
                self.rng.choice(
                    [self.set, self.wait, self.pair, self.pair, self.barrier, self.barrier, self.cross]
                )()
            else:
                cube = [self.load, self.store, self.stage, self.multiply, self.fixpipe]
                self.work(cube if self.core == CUBE else self.vector_work())
        return self.ops

    def barrier_stream(self, length):
        self.block = self.core = 0
        for _ in range(length):
            self.work([*self.vector_work(), self.scalar])
            self.emit("barrier", "ALL", [PIPES.index("ALL")])
        return self.ops

    def vector_work(self):
        return [self.load, self.store, self.exact_store, self.adds, self.scalar]

    def work(self, choices):
        """Identical stores are no race, and rereading a word is polling; the hazard pairs test both."""
        self.rng.choice(choices)()
        op = self.ops[-1]
        first_read = (
            [(op.agent[:2], min(op.reads))] if op.reads and next(iter(op.reads))[0] in ("g", "h") else []
        )
        keys = {*first_read, *([frozenset(op.writes)] if op.writes else [])}
        if keys & self.seen:
            self.ops.pop()
        self.seen |= keys

    def emit(self, kind, pipe, arguments, **details):
        self.ops.append(Op(kind, self.block, self.core, pipe, arguments, **details))
        return len(self.ops) - 1

    def local(self, name=None):
        return self.block, self.core, name or ("L1" if self.core == CUBE else "UB")

    def pick(self, *limits):
        return [self.rng.randrange(limit) for limit in limits]

    def pipes(self):
        return ["M", "MTE1", "MTE2", "MTE3", "FIX"] if self.core == CUBE else ["V", "MTE2", "MTE3"]

    # ---- Sync ----

    def set(self):
        pipes = list(map(str, self.rng.choice(CUBE_EVENTS))) if self.core == CUBE else ["S", *self.pipes()]
        flag = (*self.rng.sample(pipes, 2), self.rng.randrange(2))
        at = self.emit("set", flag[0], [PIPES.index(flag[0]), PIPES.index(flag[1]), flag[2]])
        self.pending.setdefault((self.local(), flag), []).append(at)
        return flag

    def wait(self, flag=None):
        ready = [it for (owner, it), sets in self.pending.items() if owner == self.local() and sets]
        if ready:
            flag = flag or self.rng.choice(ready)
            at = self.pending[self.local(), flag].pop(0)
            self.emit("wait", flag[1], self.ops[at].arguments, sets=(at,))

    def pair(self):
        self.wait(self.set())

    def barrier(self):
        pipe = self.rng.choice([*self.pipes(), "ALL", "ALL"])
        self.emit("barrier", pipe, [PIPES.index(pipe)])

    def cross(self):
        """Each mode and pipe has its own id: sets from two pipes could arrive in either order."""
        cube, mode = self.core == CUBE, self.rng.choice([0, 2, 2] if self.core == CUBE else [0, 1, 2, 2])
        pipe = self.rng.choice(["MTE2", "MTE3", "FIX" if cube else "V"])
        flag = 3 * mode + min(["MTE2", "MTE3", pipe].index(pipe), 2)
        own, others = ([CUBE], [0, 1]) if cube else ([0, 1], [CUBE])
        blocks = range(self.blocks) if mode == 0 else [self.block]
        sets = []
        for self.block, self.core in [(block, core) for block in blocks for core in own]:
            sets.append(self.emit("cross set", pipe, [mode, PIPES.index(pipe), flag]))
        for self.block, self.core in [(it, core) for it in blocks for core in (others if mode == 2 else own)]:
            self.emit("cross wait", "S", [flag], sets=tuple(sets))

    # ---- Work ----

    def copy(self, kind, pipe, arguments, to, source, atomic=False):
        flow = {byte: [origin, byte] if atomic else [origin] for byte, origin in zip(to, source, strict=True)}
        changes = {"adds" if atomic else "writes": set(to)}
        if atomic:  # A sum is computed a word at a time.
            words = [to[at : at + 4] for at in range(0, len(to), 4)]
            flow = {byte: [it for part in word for it in flow[part]] for word in words for byte in word}
        self.emit(kind, pipe, arguments, reads=set(source), flow=flow, **changes)

    def block_copy(self):
        tensor, word, start, count, length, gm_gap, gap = self.pick(2, 400, 32, 4, 3, 4, 3)
        count, length = count + 1, length + 1
        outside = rows("gh"[tensor], word, count, 8 * length, 8 * gm_gap)
        inside = rows(self.local(), 8 * start, count, 8 * length, 8 * gap)
        return [tensor, word, 8 * start, count, length, gm_gap, gap], outside, inside

    def load(self):
        arguments, outside, inside = self.block_copy()
        self.copy("load", "MTE2", arguments, inside, outside)

    def store(self):
        arguments, outside, inside = self.block_copy()
        self.copy("store", "MTE3", arguments, outside, inside)

    def exact_store(self):
        tensor, word, start, count, words, gm_gap, gap, atomic = self.pick(2, 400, 32, 6, 11, 12, 3, 2)
        count, words = count + 1, words + 1
        outside = rows("gh"[tensor], word, count, words, gm_gap)
        inside = rows(self.local(), 8 * start, count, words, -words % 8 + 8 * gap)
        arguments = [tensor, word, 8 * start, count, words, gm_gap, gap, atomic]
        self.copy("exact store", "MTE3", arguments, outside, inside, atomic)

    def adds(self):
        mask = self.rng.choice([self.rng.getrandbits(63) | 1, (1 << self.rng.randint(1, 63)) - 1])
        repeats, *steps = (value + 1 for value in self.pick(2, 2, 2))
        starts = [8 * self.rng.randrange(2) + half for half in self.rng.sample([0, UB_WORDS // 2], 2)]
        starts, repeats = (starts, 1) if repeats == 1 or any(start % 256 for start in starts) else (starts, 2)
        flow = {}
        for repeat in range(repeats):
            for lane in (lane for lane in range(64) if mask >> lane & 1):
                to, source = (
                    rows(self.local(), start + 128 * repeat + lane // 8 * 8 * step + lane % 8, 1, 1, 0)
                    for start, step in zip(starts, steps, strict=True)
                )
                flow |= dict.fromkeys(to, source)
        low = (mask + 2**31) % 2**32 - 2**31
        reads = {byte for source in flow.values() for byte in source}
        self.emit(
            "adds", "V", [low, mask >> 32, *starts, repeats, *steps], reads=reads, writes=set(flow), flow=flow
        )

    def scalar(self):
        place, word = self.rng.choice([0, 1, 2, 2]), self.rng.randrange(400)
        touched = set(rows(["g", "h", self.local()][place], word, 1, 1, 0))
        if self.rng.random() < 0.5:
            self.emit("get", "S", [place, word], reads=touched)
        else:
            self.emit("put", "S", [place, word], writes=touched, flow=dict.fromkeys(touched, ()))

    def stage(self):
        side, to, first, count, step = self.pick(2, 3, 3, 2, 2)
        source = rows(self.local(), 128 * first, count + 1, 128, 128 * step)
        written = rows(self.local(["L0A", "L0B"][side]), 128 * to, count + 1, 128, 0)
        self.copy("stage", "MTE1", [side, to, first, count + 1, step + 1], written, source)

    def multiply(self):
        c, a, b, width, clear = self.pick(3, 3, 3, 2, 2)
        reads = rows(self.local("L0A"), 128 * a, 1, 128, 0) + rows(
            self.local("L0B"), 128 * b, width + 1, 128, 0
        )
        writes = rows(self.local("L0C"), 256 * c, width + 1, 256, 0)
        self.emit("multiply", "M", [c, a, b, width + 1, clear], reads=set(reads), writes=set(writes))

    def fixpipe(self):
        tensor, word, c, count, gap = self.pick(2, 400, 3, 8, 20)
        source = rows(self.local("L0C"), 256 * c, count + 1, 16, 0)
        to = rows("gh"[tensor], word, count + 1, 16, gap)
        self.copy("fixpipe", "FIX", [tensor, word, c, count + 1, 16 + gap], to, source)
