"""Orders the pipes of each core, with the narrowest flags and barriers that do it.

    for k in range(n):                  set V -> MTE2, 0 and 1
        load(x[k % 2])                  for k in range(n):
        exp(y, x[k % 2])         ->         wait V -> MTE2, k % 2;  load(x[k % 2]);  set MTE2 -> V
                                            wait MTE2 -> V;  exp(y, x[k % 2]);  set V -> MTE2, k % 2
                                        wait V -> MTE2, 0 and 1

If the user writes the flags, only the inside of each bundle is ordered. See docs/sync-passes.md.
"""

from dataclasses import replace

from ascendtile import ir

from ..context import Context
from .blocks import Synchroniser
from .channels import assign_ids


def insert_sync(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    scopes = []
    for scope in kernel.body:
        assert isinstance(scope, ir.Scope)
        synchroniser = Synchroniser(kernel, context.arch.cores[scope.core])
        if context.options.auto_sync:
            body = synchroniser.program(scope.body)
        else:
            body = synchroniser.bundles_only(scope.body)
        scopes.append(replace(scope, body=assign_ids(body, scope.core, context.arch)))
    return kernel.with_body(tuple(scopes))
