"""Plans a graph against the operator libraries and runs it, as CANN's fusion engine (FE) does."""
