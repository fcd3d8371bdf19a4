"""The operator information library: finds the implementations of an operator type, and audits them.

It gathers the built-in operators and users' Python operators (`opdef`), and Ascend C projects (`projects`).
"""
