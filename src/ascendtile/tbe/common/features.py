"""The questions in CANN's `impl.util` about what the SoC can do."""

from .. import platform


def after_v200() -> bool:
    return platform.current().is_modelled


is_v200 = is_v220 = check_supported_vcopy = after_v200


def support_inf_nan() -> bool:
    return not platform.current().saturates


def is_v310() -> bool:
    """These ask about instruction sets that the model is not."""
    return False


check_support_block_size_16 = is_v310
