"""Kernels as `torch.library` custom ops. torch is imported only when one is made."""

from .registration import torch_op
