"""The steps that programs are made of, as texts with blanks.

{x} is the operand, {y} broadcasts with it, and {z} has its shape. {d} is an axis, and {ds} are several.
"""


def _texts(listed):
    return [it.strip() for it in listed.split(";")]


_EXACT = _texts("""
    -{x}; {x}.abs(); {x}.relu(); {x} * 2; {x} + 3; 1 - {x}; {x} * 0.5; {x} * {x}; {x}.clamp(-1, 2);
    {x}.square(); {x} + {y}; {x} - {y}; {x} * {y}; torch.add({x}, {y}, alpha=2); torch.maximum({x}, {y});
    torch.minimum({y}, {x}); F.leaky_relu({x}, 0.25); F.hardtanh({x}); {x}.nan_to_num(1, 2, -2);
    torch.lerp({x}, {y}, 0.25); {x} + torch.arange({x}.shape[-1]) % 7; {x}.masked_fill({m}, 2);
    torch.where({m}, {x}, {y}); {x}.clone()
""")
_FUNCTIONS = _texts("""
    {x}.clamp(max=8).exp(); {x}.tanh(); {x}.sigmoid(); {x}.erf(); {x}.clamp(-99, 99).sin();
    {x}.clamp(-99, 99).cos(); {x}.atan(); ({x}.abs() + 0.5).log(); {x}.abs().log1p(); ({x}.abs() + 1).sqrt();
    ({x}.abs() + 1).rsqrt(); {x} / 3; {x} / ({y}.abs() + 0.5); ({x}.abs() + 1) ** 1.5; F.gelu({x});
    F.gelu({x}, approximate='tanh'); F.silu({x}); F.softplus({x}); F.elu({x}); F.mish({x}); F.hardswish({x});
    F.logsigmoid({x}); {x}.clamp(max=8).expm1()
""")
_JUMPS = _texts("""
    {x} > {y}; {x} == {y}; {x} <= 1; {x} != 0; {x}.isnan(); {x}.isinf(); {x}.floor(); {x}.ceil(); {x}.round();
    {x}.trunc(); {x}.sign(); {x} // 3; {x} % 5; {x} % -4; torch.fmod({x}, 3); {x} // ({y}.abs() % 9 + 1);
    {x} % ({y}.abs() % 9 + 1); torch.div({x}, 7, rounding_mode='trunc'); {x} & {y}; {x} | {y}; {x} ^ {y};
    ~{x}; {x} << 2; {x} >> 3; torch.logical_and({x}, {y}); torch.logical_xor({x}, {y});
    torch.logical_not({x}); torch.where({x} > {y}, {x}, 1)
""")
_REDUCTIONS = _texts("""
    {x}.sum({ds}, keepdim={keep}); {x}.amax({ds}, keepdim={keep}); {x}.amin({ds}, keepdim={keep}); {x}.sum();
    {x}.max(); {x} - {x}.amax({ds}, keepdim=True); {x} * {x}.sum({d}, keepdim=True); {x}.cumsum({d});
    {x}.cummax({d}).values
""")
_STATISTICS = _texts("""
    {x}.mean({ds}, keepdim={keep}); {x}.var({ds}, keepdim={keep}, correction=0);
    {x} - {x}.mean({ds}, keepdim=True); {x}.softmax({d}); {x}.log_softmax({d}); {x}.logsumexp({ds});
    torch.linalg.vector_norm({x}, dim={ds}); F.layer_norm({x}, {x}.shape[-1:], eps=0.1);
    F.rms_norm({x}, {x}.shape[-1:], eps=0.1); F.group_norm({x}, 1, eps=0.1);
    F.batch_norm({x}, None, None, training=True, eps=0.1);
    ({x} / 64).tanh().add(1).narrow({d}, 0, 3).prod({d})
""")
_CHOICES = _texts("""
    {x}.argmax({d}); {x}.argmin(); {x}.max({d}, keepdim={keep}).indices; {x}.any({d}); {x}.all({ds});
    {x}.sign().prod({d}); {x}.count_nonzero({d}); {x}.sort(dim={d}).values;
    {x}.argsort(dim={d}, descending={keep}, stable=True);
    {x}.topk(({x}.shape[{d}] + 2) // 3, {d}, largest={keep}).values
""")
_VIEWS = _texts("""
    {x}.permute({order}); {x}.permute({order}).contiguous(); {x}.transpose({d}, -1); {x}.reshape({sizes});
    {x}.flatten({d}); {x}.unsqueeze({d}); {x}.squeeze(); {x}.flip({ds}); {x}.roll({at}, {d});
    {x}.select({d}, {at}); {x}[{cut}]; {x}[{cut}]; {x}.unflatten({d}, ({k}, -1)); {x}.chunk({k}, {d})[-1];
    {x}.unsqueeze({d}).expand({x}.shape[:{d}] + ({k},) + {x}.shape[{d}:]); {x}.repeat_interleave({k}, {d});
    {x}.tile({k}); {x}.unfold({d}, {k}, {step}); {x}.diagonal({step} - 2, {d}, -1); {x}.tril({step} - 2);
    {x}.triu({at}); torch.cat([{x}[{cut}] * 2, {x}], {d}); torch.cat([{x}, {z}, {x}[{cut}]], {d});
    torch.stack([{x}, {z}], {d}); torch.stack([{z}, {x}], -1).flatten(-2);
    F.pad({x}, ({k}, {step} - 2), value=1); F.pad({x}, (0, {step}, {k}, 1));
    F.pad({x}, (1, {step}), 'reflect'); F.pad({x}, ({k}, 1, 1, 2), 'replicate');
    {x}.slice_scatter({z}[{cut}], {d}, {at} // 2, None, {step});
    {x}.select_scatter({z}.select({d}, 0), {d}, {at})
""")
_INDEXING = _texts("""
    {x}.index_select({d}, {picks}); {x}[{before}{picks} - 1]; {x}.gather({d}, {places});
    F.embedding({rows}, {x}); {x}.index_add({d}, {shuffled}, {z}); {x}.index_copy({d}, {shuffled}, {z});
    {x}.index_fill({d}, {picks}, 3); {x}.scatter_add({d}, {places}, {z}); {x}.scatter({d}, {places}, 1);
    {x}.scatter_reduce({d}, {places}, {z}, 'amax')
""")
_PRODUCTS = _texts("""
    {x} @ {matrix}; {x} @ {matrix}; F.linear({x}, {matrix}.T, {bias}); {x}.mT @ {z}; {x} @ {z}.mT;
    {x} @ {vector}
""")
_WINDOWS = _texts("""
    F.conv1d({x}, {filters1}, padding={step} - 1); F.conv2d({x}, {filters2}, stride={step}, padding=1);
    F.max_pool2d({x}, {k}, {step}, 1); F.max_pool1d({x}, {k}); F.interpolate({x}, scale_factor={k})
""")
_AVERAGES = _texts("""
    F.avg_pool2d({x}, {k}, {step}, 1); F.adaptive_avg_pool2d({x}, {k});
    F.interpolate({x}, scale_factor=2, mode='bilinear');
    F.scaled_dot_product_attention({x}, {z}, {z} * 2, is_causal={keep}); ({x} @ {z}.mT / 8).softmax(-1) @ {z}
""")
_CONVERSIONS = _texts(
    "{x}.to({float}); {x}.to({float}); {x}.to({dtype}); {x}.nan_to_num(0).clamp(0, 99).to({dtype})"
)
ENDINGS = _texts("{x}[{x} > 0]; {x}.nonzero(); {x}.nan_to_num(0).unique()")
UPDATES = _texts("{x}.mul_(2); {x}.copy_({z}); {x}.add_({y}); {x}[{cut}].neg_(); {x}.copy_({x}.flip({ds}))")

KINDS = (
    (20, _EXACT, {}),
    (10, _FUNCTIONS, {"rounds": True}),
    (12, _JUMPS, {"jumps": True}),
    (10, _REDUCTIONS, {}),
    (10, _STATISTICS, {"rounds": True}),
    (7, _CHOICES, {"jumps": True}),
    (30, _VIEWS, {}),
    (8, _INDEXING, {}),
    (6, _PRODUCTS, {}),
    (5, _WINDOWS, {}),
    (4, _AVERAGES, {"rounds": True}),
    (6, _CONVERSIONS, {}),
)
"""How often each kind is drawn, its texts, and the traits of its lines."""
