"""Rewrites a kernel's text so that Python can run it, a step at a time."""

import ast

from .tiles import require


def in_steps(source):
    """The tree to run, and the `T.Parallel` loops that it refers to by number."""
    tree = _Fuser().visit(ast.parse(source))
    lifter = _ParallelLifter()
    return ast.fix_missing_locations(_Steps().visit(lifter.visit(tree))), lifter.loops


class _ParallelLifter(ast.NodeTransformer):
    """Python's own `if` cannot differ between elements, so each `T.Parallel` goes to an interpreter."""

    def __init__(self):
        self.loops, self.variables = [], set()

    def visit_Assign(self, node):
        if isinstance(node.value, ast.Call) and ast.unparse(node.value.func) == "T.alloc_var":
            self.variables.add(node.targets[0].id)
        return node

    def visit_For(self, node):
        if not ast.unparse(node.iter).startswith("T.Parallel("):
            return self.generic_visit(node)
        stored = {
            it.id for it in ast.walk(node) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)
        }
        updated = sorted(stored & self.variables)
        self.loops.append(node)
        call = f"[{', '.join(updated)}] = T.run_parallel({len(self.loops) - 1}, locals(), {updated})"
        return ast.increment_lineno(ast.parse(call).body[0], node.lineno - 1)


class _Steps(ast.NodeTransformer):
    """Makes the kernel a generator, so that two vector cores can wait at each piece of the cube's work."""

    def visit_Import(self, node):
        return None

    def visit_Expr(self, node):
        if not isinstance(call := node.value, ast.Call):
            return node
        if getattr(call.func, "attr", "") in ("copy", "atomic_add"):
            call.args = [_as_point(argument) for argument in call.args]
        node.value = ast.copy_location(ast.Yield(call), node)
        return node

    def visit_For(self, node):
        """`T.grid` is nested loops, of which `break` leaves only the innermost."""
        self.generic_visit(node)
        if not ast.unparse(node.iter).startswith("T.grid("):
            return node
        body = node.body
        for counter, extent in reversed(list(zip(node.target.elts, node.iter.args, strict=True))):
            trip_count = ast.Call(ast.Name("range", ast.Load()), [extent], [])
            body = [ast.copy_location(ast.For(counter, trip_count, body, []), node)]
        return body

    def visit_While(self, node):
        self.generic_visit(node)
        node.body.append(ast.Expr(ast.Yield()))
        return node

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        node.body.append(ast.Expr(ast.Yield()))
        return node


def _as_point(node):
    if isinstance(node, ast.Subscript):
        if not any(isinstance(item, ast.Slice) for item in getattr(node.slice, "elts", [node.slice])):
            return ast.Tuple([node.value, node.slice], ast.Load())
    return node


class _Fuser(ast.NodeTransformer):
    """Two loops in a row that share a counter named `both...`, one in each scope, run at once."""

    def generic_visit(self, node):
        super().generic_visit(node)
        for name in ("body", "orelse"):
            if isinstance(block := getattr(node, name, None), list):
                setattr(node, name, _fused(block))
        return node


def _fused(block):
    result = []
    for stmt in block:
        first, second = _loop_in(result[-1]) if result else None, _loop_in(stmt)
        if first and second and ast.unparse(first.target) == ast.unparse(second.target):
            require(ast.unparse(first.iter) == ast.unparse(second.iter), "the loops do not run in step")
            first.body = _interleaved(first.body, second.body)
        else:
            result.append(stmt)
    return result


def _loop_in(stmt):
    is_scope = isinstance(stmt, ast.With) and ast.unparse(stmt.items[0]).startswith("T.Scope(")
    loop = stmt.body[0] if is_scope and len(stmt.body) == 1 else None
    return loop if isinstance(loop, ast.For) and ast.unparse(loop.target).startswith("both") else None


def _interleaved(mine, theirs):
    """A statement waits for each copy in the other loop's iteration that fills something which it names."""
    result = []
    while mine and theirs:
        if _waits(mine[0], theirs):
            mine, theirs = theirs, mine
        require(not _waits(mine[0], theirs), "the loops wait for each other")
        result.append(mine.pop(0))
    return result + mine + theirs


def _waits(stmt, others):
    calls = (node for other in others for node in ast.walk(other) if isinstance(node, ast.Call))
    targets = (call.args[1] for call in calls if ast.unparse(call.func) == "T.copy")
    filled = {getattr(target, "value", target).id for target in targets}
    return any(isinstance(node, ast.Name) and node.id in filled for node in ast.walk(stmt))
