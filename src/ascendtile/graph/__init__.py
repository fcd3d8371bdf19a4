"""Plans a graph against the operator libraries and runs it, as CANN's fusion engine (FE) does."""

from ascendtile.opdef.declaration import Operator

from .eager import call_operator

Operator.engine = call_operator
