"""Makes a failing case small, by edits to its syntax tree."""

import ast
import re

_BODIES = ("body", "orelse")
_SYNC = re.compile(r"T\.(barrier_all|pipe_barrier|(set|wait)(_cross)?_flag)\(")


def _blocks(tree):
    """The lists of statements inside the kernel's `with`."""
    root = next(node for node in ast.walk(tree) if isinstance(node, ast.With))
    compound = (node for node in ast.walk(root) if isinstance(node, ast.stmt))
    return [(node, name) for node in compound for name in _BODIES if getattr(node, name, None)]


def _splice(node, name, at, statements):
    block = getattr(node, name)
    block[at : at + 1] = statements
    if not block and name == "body":
        block.append(ast.Pass())


def without_line(source, line):
    """None if no statement of the kernel begins there."""
    tree = ast.parse(source)
    for node, name in _blocks(tree):
        for at, statement in enumerate(getattr(node, name)):
            if statement.lineno == line:
                _splice(node, name, at, [])
                return ast.unparse(tree)
    return None


def _is_needed_sync(block, at):
    """Without it the case might race, by its own fault. One that repeats the last does nothing."""
    text = ast.unparse(block[at])
    return bool(_SYNC.match(text)) and (at == 0 or text != ast.unparse(block[at - 1]))


def _statement_edits(tree):
    for node, name in _blocks(tree):
        for at, statement in reversed(list(enumerate(getattr(node, name)))):
            if _is_needed_sync(getattr(node, name), at):
                continue
            inner = [getattr(statement, side, None) for side in _BODIES]
            for replacement in ([], *filter(None, inner)):
                if not isinstance(statement, ast.Pass) or len(getattr(node, name)) > 1:
                    yield lambda n=node, f=name, a=at, r=replacement: _splice(n, f, a, r)


def _simpler(node):
    """What might stand for an expression."""
    if isinstance(node, ast.BinOp | ast.IfExp | ast.UnaryOp | ast.BoolOp):
        return [
            ast.Constant(0),
            *(child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)),
        ]
    if isinstance(node, ast.Call) and _SCALAR_CALL.fullmatch(ast.unparse(node.func)):
        return [argument for argument in node.args if not isinstance(argument, ast.Constant)]
    return []


_SCALAR_CALL = re.compile(r"T\.(cast|min|max|abs|sqrt|floor|ceil|round|trunc|if_then_else)")


def _expression_edits(tree):
    for node in ast.walk(_blocks(tree)[0][0]):
        for name, value in ast.iter_fields(node):
            for at, child in enumerate(value) if isinstance(value, list) else [(None, value)]:
                for new in _simpler(child):
                    if at is None:
                        yield lambda n=node, f=name, e=new: setattr(n, f, e)
                    else:
                        yield lambda items=value, a=at, e=new: items.__setitem__(a, e)


def _without_unused(source):
    tree = ast.parse(source)
    kernel = next(node for node in tree.body if isinstance(node, ast.FunctionDef))
    used = {node.id for node in ast.walk(kernel) if isinstance(node, ast.Name)}
    kernel.args.args = [param for param in kernel.args.args if param.arg in used or param.arg == "A0"]
    return ast.unparse(tree)


def shrink(source, still_fails):
    """Take each edit that leaves `still_fails(source)` true, until none does."""
    before = None
    while source != before:
        before = source
        for edits in (_statement_edits, _expression_edits):
            source = _greedily(source, edits, still_fails)
    return smaller if still_fails(smaller := _without_unused(source)) else source


def _greedily(source, edits, still_fails):
    at = 0
    while at < len(choices := list(edits(tree := ast.parse(source)))):
        choices[at]()
        candidate = ast.unparse(tree)
        if candidate != source and still_fails(candidate):
            source = candidate
        else:
            at += 1
    return source
