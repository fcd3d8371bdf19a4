"""Operators: their declarations, the information library, and the engine that runs a graph of them."""
