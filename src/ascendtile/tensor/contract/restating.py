"""Finds, in a plan, the products that would be faster by another formula."""

from collections.abc import Iterator, Sequence
from functools import cache

from ascendtile import ir
from ascendtile.hardware import Chip, DType, Memory
from ascendtile.hardware.dtypes import BF16, F32, I8, I32

from ..formulas import Reduce, Tensor, written_at
from ..launches import IsStored, Launch
from ..nests import typical_volume
from ..rewriting import Restatement
from ..rows import RowKernels
from ..sizes import length_of, typical
from . import identities
from .blocking import LINE_BYTES, MARGIN, Work, layout_of, pass_cycles
from .kernels import ProductKernels
from .matrices import Form
from .operands import CUBE_DTYPES, Product, axes_in, factored, gains, unwidened, views_of, widens
from .problems import Problem

_SPLITS = 2, 3, 4, 6, 8, 12, 24
_MOST_TILES = 2
"""With more full tiles than this for each core, none is idle for long."""
_DEPTH_UNIT = 64
_ALIGNED_BYTES = 128

Restated = dict[Tensor, Restatement]


def restatements(launches: Sequence[Launch], is_kept: IsStored, chip: Chip) -> Restated:
    """`is_kept` says which tensors are stored in any plan."""
    restater, found = _Restater(launches, is_kept, chip), Restated()
    for launch in launches:
        if isinstance(launch.kernels, ProductKernels | RowKernels):
            found |= restater.for_launch(launch)
    return found


class _Restater:
    def __init__(self, launches: Sequence[Launch], is_kept: IsStored, chip: Chip) -> None:
        self.is_kept, self.chip = is_kept, chip
        self.read_by_cube = {
            it for launch in launches if not isinstance(launch.kernels, RowKernels) for it in launch.reads
        }
        # Products that have an operand in common share its other form.
        self.parts_of, self.digits_of = cache(identities.parts_of), cache(identities.digits_of)
        self.converted, self.with_pitch = cache(identities.converted), cache(identities.with_pitch)

    def for_launch(self, launch: Launch) -> Restated:
        """The operands' dtypes are settled first, and their layouts in a later plan."""
        kernels, found = launch.kernels, Restated()
        inlined = sorted(launch.inlined, key=lambda it: it.serial)
        products = [it for tensor in inlined if (it := factored(tensor, self.is_kept))]
        for product in products:
            with written_at(product.tensor.span):
                if restated := self._for_product(product, launch):
                    found[product.tensor] = restated
        if found or not isinstance(kernels, ProductKernels):
            return found
        with written_at(kernels.problems[0].span):
            return self._repacked(kernels, products) or self._split(kernels, inlined)

    def _for_product(self, product: Product, launch: Launch) -> Restatement | None:
        is_on_cube = isinstance(launch.kernels, ProductKernels)
        if restated := self._in_digits(product, is_on_cube):
            return restated
        if not gains(product, self.is_kept, needs_dtype=False):
            return None
        sides, chains = (product.left, product.right), product.chains(self.is_kept)
        dtypes = [
            chain[-1].dtype if chain else unwidened(it).dtype for it, chain in zip(sides, chains, strict=True)
        ]
        exact = (it for it in CUBE_DTYPES if all(widens(own, it) for own in dtypes) and product.can_use(it))
        common = next(exact, F32)
        if (
            set(dtypes) == {F32, BF16}
            and all(chains)
            and (tensor := self._in_parts(product, dtypes.index(F32)))
        ):
            return Restatement(tensor)
        if is_on_cube and product.dtype(self.is_kept) is common:
            is_raw = common is I8 and product.tensor in launch.writes and not self.is_kept(product.tensor)
            if not is_raw or product.tensor.dtype is I32:
                return None
            return Restatement(
                identities.in_int32(product, *(_smallest(*it)[0] for it in zip(sides, chains, strict=True)))
            )
        extents = list(map(product.extent, sides))
        if min(extents) == 1 and dtypes[extents.index(max(extents))] is not common:
            return None
        factors = [self._in_dtype(product, *it, common, is_on_cube) for it in zip(sides, chains, strict=True)]
        is_same = factors == list(map(unwidened, sides)) and product.scale is None
        return None if is_same else Restatement(identities.with_factors(product, *factors))

    def _in_dtype(
        self, product: Product, factor: ir.Expr, chain: list[Tensor], dtype: DType, is_on_cube: bool
    ) -> ir.Expr:
        load = unwidened(factor)
        if not (chain and isinstance(load, ir.Load) and (is_on_cube or all(map(_is_plain, load.indices)))):
            return identities.as_matrix(product, factor, dtype)
        if load.dtype is dtype:
            return load
        load, base = _smallest(factor, chain)
        return load if base.dtype is dtype else ir.Load(self.converted(base, dtype), load.indices, dtype)

    def _multiplying(self, product: Product, left: ir.Expr, form: Form, item: int, times: int = 1) -> float:
        """The estimate for dense operands, of which the left has `times` its rows."""
        rows, cols = (
            product.extent(left),
            product.extent(product.right if left is product.left else product.left),
        )
        batch = typical_volume(product.formula.axes) // (rows * cols)
        pitches = form.depth * form.dtype.bytes, cols * form.dtype.bytes, cols * item
        return layout_of((Work(form, ((times * rows, cols),), batch, pitches, item),), self.chip).cycles

    def _in_parts(self, product: Product, wide: int) -> Tensor | None:
        """Float32 times bfloat16: either the first is cut into parts, or the second is widened."""
        sides, item = (product.left, product.right), product.tensor.dtype.bytes
        views = [_smallest(*it) for it in zip(sides, product.chains(self.is_kept), strict=True)]
        (floats, base), (halves, other) = views[wide], views[1 - wide]
        cutting, widening = (
            pass_cycles(typical(it.size) * by, self.chip) for it, by in ((base, 10), (other, 6))
        )
        # Small weights cost little to widen, and a recurrence widens them once for all its steps.
        if product.scale is not None or widening < 2 * pass_cycles(0, self.chip):
            return None
        parts = Form(BF16, product.depth, (False,) * 3, sums=(((0, 0), (1, 0), (2, 0)),))
        cutting += self._multiplying(product, sides[wide], parts, item)
        if cutting > widening + self._multiplying(product, sides[wide], Form(F32, product.depth), item):
            return None
        return identities.sum_of_products(
            product, [(ir.Load(it, floats.indices, BF16), halves) for it in self.parts_of(base)]
        )

    def _in_digits(self, product: Product, is_on_cube: bool) -> Restatement | None:
        """16-bit floats times int8 weights: either the first are cut into digits, or the second converted."""
        reduced = product.formula.reduced
        sides = list(zip((product.left, product.right), product.chains(self.is_kept), strict=True))
        for (floats, chain), (weights, _) in (sides, sides[::-1]):
            is_half = chain and chain[-1].dtype.is_float and chain[-1].dtype.bits == 16
            if is_half and len(reduced) == 1 and product.can_use(I8) and product.extent(weights) > 1:
                affine = identities.affine_in(weights, reduced, self.is_kept)
                if affine and self._digits_pay(product, floats, weights, chain[-1].dtype, is_on_cube):
                    return identities.in_digits(product, floats, affine, self.digits_of)
        return None

    def _digits_pay(
        self, product: Product, floats: ir.Expr, weights: ir.Expr, dtype: DType, is_on_cube: bool
    ) -> bool:
        converting = pass_cycles(3 * typical_volume(axes_in(weights)), self.chip)
        is_multiplied = is_on_cube or product.extent(floats) > 1
        now = converting + (
            self._multiplying(product, floats, Form(dtype, product.depth), 2) if is_multiplied else converting
        )
        moved = 7 * typical_volume(axes_in(floats)), 14 * typical_volume(product.formula.axes)
        multiplying = self._multiplying(product, floats, Form(I8, product.depth), 4, identities.DIGITS)
        return sum(pass_cycles(it, self.chip) for it in moved) + multiplying < now

    def _repacked(self, kernels: ProductKernels, products: Sequence[Product]) -> Restated:
        """Rows that start off a sector load at under half the rate, so an aligned copy may pay."""
        odd = [_odd_pitches(kernels.problems, side) for side in (0, 1)]
        best, chosen = MARGIN * layout_of(kernels.works, self.chip).cycles, {}
        for sides in [it for it in ((0,), (1,), (0, 1)) if all(odd[side] for side in it)]:
            pitches = {tensor: pitch for side in sides for tensor, pitch in odd[side].items()}
            works = tuple(
                work._replace(
                    pitches=tuple(_aligned(it) if at in sides else it for at, it in enumerate(work.pitches))
                )
                for work in kernels.works
            )
            copying = pass_cycles(2 * sum(it.bytes for it in pitches), self.chip)
            if (cycles := layout_of(works, self.chip).cycles + copying) < best:
                best, chosen = cycles, pitches

        def moved(factor: ir.Expr) -> ir.Expr:
            load = unwidened(factor)
            chain = (
                views_of(load.buffer, chosen.__contains__)
                if isinstance(load, ir.Load) and isinstance(load.buffer, Tensor)
                else []
            )
            if not chain or (base := chain[-1]) not in chosen:
                return factor
            wider = _aligned(chosen[base] * base.dtype.bytes) // base.dtype.bytes
            return ir.Load(
                self.with_pitch(base, chosen[base], wider),
                identities.through(factor, base).indices,
                base.dtype,
            )

        return {
            it.tensor: Restatement(identities.with_factors(it, moved(it.left), moved(it.right)))
            for it in (products if chosen else ())
        }

    def _split(self, kernels: ProductKernels, inlined: Sequence[Tensor]) -> Restated:
        """If the deepest products have too few tiles for the cores, these share the reduced axis."""
        chip, first = self.chip, max(kernels.works, key=lambda it: it.form.depth)
        depth, dtype = first.form.depth, first.form.accumulator
        deep = [it for it in kernels.works if (it.form.depth, it.form.accumulator) == (depth, dtype)]
        others = [it for it in kernels.works if it not in deep]
        sums = [it for it in _accumulated(inlined) if _depth_of(it) == depth]
        elements = sum(it.batch * rows * cols * len(it.form.sums) for it in deep for rows, cols in it.shapes)
        is_plenty = 4 * elements > _MOST_TILES * chip.cube_cores * chip.capacity(Memory.L0C)
        if not sums or is_plenty or any(it.form.depth == depth for it in others):
            return {}

        def cycles(length: int) -> float:
            adding = pass_cycles(4 * elements * (ir.ceil_div(depth, length) + 1), chip) - spared
            return adding + layout_of((*others, *_partial(deep, length)), chip).cycles

        # A launch of the vector cores that reads the results can add up the parts too.
        is_followed = not any(it in self.read_by_cube or self.is_kept(it) for it in kernels.writes)
        spared = pass_cycles(4 * elements, chip) if is_followed else 0
        now = layout_of(kernels.works, chip).cycles
        if now < 2 * pass_cycles(0, chip):
            return {}
        lengths = {ir.round_up(ir.ceil_div(depth, it), _DEPTH_UNIT) for it in _SPLITS}
        best = min(sorted((it for it in lengths if it < depth), reverse=True), key=cycles, default=depth)
        # An epilogue keeps its place in the launch unless the split itself gains.
        if cycles(best) > MARGIN * min(now, cycles(depth)):
            return {}
        return {it: identities.split_depth(it, best, dtype) for it in sums}


def _depth_of(tensor: Tensor) -> int | None:
    """The length of the reduced axis, if its sums have just one, and that is fixed."""
    formulas = (it.formula for it in identities.addends_of(tensor))
    lengths = {tuple(map(length_of, it.reduced)) if isinstance(it, Reduce) else () for it in formulas}
    match list(lengths):
        case [(int(length),)]:
            return length
    return None


def _is_plain(index: ir.Int) -> bool:
    return isinstance(index, int | ir.Var)


def _smallest(factor: ir.Expr, chain: list[Tensor]) -> tuple[ir.Load, Tensor]:
    """Of the factor's narrowest views, the deepest that has no more elements than any other."""
    base = min(reversed([it for it in chain if it.dtype is chain[-1].dtype]), key=lambda it: typical(it.size))
    return identities.through(factor, base), base


def _aligned(pitch: int) -> int:
    """In bytes. Rows of less than a line stay as they are, since they could be stored only one at a time."""
    return int(ir.round_up(pitch, LINE_BYTES)) if pitch > LINE_BYTES and pitch % _ALIGNED_BYTES else pitch


def _odd_pitches(problems: Sequence[Problem], side: int) -> dict[Tensor, int]:
    """The operands of one side whose rows start off a sector, if they are all dense."""
    matrices = {it for problem in problems for it in (problem.lefts, problem.rights)[side]}
    pitches = {it.tensor: it.pitch for it in matrices}
    for tensor, origin, pitch, strides in matrices:
        figures = tensor.size, origin, pitch, *strides
        if not all(isinstance(it, int) for it in figures) or any(it % pitches[tensor] for it in figures):
            return {}
    return {
        it: pitch
        for it, pitch in pitches.items()
        if _aligned(pitch * it.dtype.bytes) > pitch * it.dtype.bytes
    }


def _accumulated(inlined: Sequence[Tensor]) -> list[Tensor]:
    """The launch's products, with those that are only added to each other as one."""
    joined = {it: addends for it in inlined if len(addends := identities.addends_of(it)) > 1}
    joined = {it: addends for it, addends in joined.items() if set(addends) <= set(inlined)}
    taken = {it for addends in joined.values() for it in addends}
    return [*joined, *(it for it in inlined if isinstance(it.formula, Reduce) and it not in taken)]


def _partial(works: Sequence[Work], length: int) -> Iterator[Work]:
    """The same products, over parts of this length and a rest, each of which the cube stores."""
    for work in works:
        form, (count, rest) = work.form, divmod(work.form.depth, length)
        for parts, depth in ((count, length), (1, rest))[: 1 + bool(rest)]:
            yield work._replace(
                form=form._replace(depth=depth, bias=None),
                batch=work.batch * parts,
                pitches=(*work.pitches[:2], 4 * work.shapes[0][1]),
                result_bytes=4,
                vector_steps=0,
            )
