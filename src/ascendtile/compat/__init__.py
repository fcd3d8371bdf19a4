"""What scripts for TileLang-Ascend and `torch_npu` expect to find. `packages` goes on their path."""
