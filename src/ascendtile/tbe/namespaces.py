"""The modules of CANN that a TBE file imports, each made of some of ours."""

import importlib
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import Any

from .refusals import Missing

_TVM = "tvm tvm.intrinsics"
_DSL = "dsl common.context:add_compile_info"
_OLDER_DSL = f"dsl.older {_DSL} common.queries:dsl_check_support"
_CHECKS = "common.para_check common.shape_util dsl.dynamic:variable_shape"
_OPERATION = "common.context dsl.building dsl.dynamic:var dsl.dynamic:var_attr dsl.dynamic:compute"
_BUILD_CONFIG = (
    "tvm.scheduling:build_config tvm.scheduling:build_config_update common.context:get_current_build_config"
)
_QUERIES = "common.queries common.products"
_UTIL = "common.descriptions common.modes common.features common.computations"
_HELPERS = f"{_UTIL} common.registering {_QUERIES}"

_PARTS = {
    "tbe": "",
    "tbe.common": "",
    "tbe.common.buildcfg": _BUILD_CONFIG,
    "tbe.common.context": "common.context",
    "tbe.common.context.op_context": "common.context",
    "tbe.common.platform": _QUERIES,
    "tbe.common.platform.platform_info": _QUERIES,
    "tbe.common.register": "common.registering",
    "tbe.common.testing": "common.testing",
    "tbe.common.testing.testing": "common.testing",
    "tbe.common.utils": _CHECKS,
    "tbe.common.utils.errormgr": "common.errors",
    "tbe.common.utils.errormgr.error_manager_cube": "common.errors",
    "tbe.common.utils.errormgr.error_manager_util": "common.errors",
    "tbe.common.utils.errormgr.error_manager_vector": "common.errors",
    "tbe.common.utils.log": "common.log:debug common.log:info common.log:warn common.log:error",
    "tbe.common.utils.para_check": "common.para_check",
    "tbe.common.utils.shape_util": "common.shape_util dsl.dynamic:variable_shape",
    "tbe.dsl": _DSL,
    "tbe.dsl.api": _DSL,
    "tbe.dsl.base": "",
    "tbe.dsl.base.operation": _OPERATION,
    "tbe.dsl.compute.common": "dsl.pooling",
    "tbe.dsl.compute.conv_compute": _DSL,
    "tbe.dsl.static_schedule": "",
    "tbe.dsl.static_schedule.elewise_schedule_new": "tvm.scheduling:ElewiseSchedule",
    "tbe.tik": "tik",
    "tbe.tik.api": "",
    "tbe.tik.api.tik_scalar": "tik:Scalar tik:InputScalar",
    "tbe.tik.api.tik_tensor": "tik:Tensor",
    "tbe.tik.tik_lib": "",
    "tbe.tik.tik_lib.tik_expr": "tik:Expr",
    "tbe.tvm": f"{_TVM} common.testing:cpu",
    "tbe.tvm._ffi": "tvm.scheduling:register_func",
    "tbe.tvm.container": "tvm.tensor:Array",
    "tbe.tvm.expr": "tvm.expr",
    "tbe.tvm.nd": "common.testing:array",
    "tbe.tvm.target": "tvm.scheduling:cce",
    "tbe.tvm.te": _TVM,
    "tbe.tvm.tensor": "tvm.tensor",
    "tbe.tvm.tir": f"tvm.expr {_TVM}",
    "tbe.tvm.tir.expr": "tvm.expr",
    "te": "",
    "te.lang": "",
    "te.lang.base": f"{_OPERATION} {_DSL}",
    "te.lang.base.operation": f"{_OPERATION} common.registering",
    "te.lang.base.shape_classifier": "dsl.dynamic:classify",
    "te.lang.cce": _OLDER_DSL,
    "te.lang.cce.te_compute": _OLDER_DSL,
    "te.lang.cce.te_compute.common": f"dsl.pooling {_OLDER_DSL}",
    "te.lang.cce.te_compute.elewise_compute": _OLDER_DSL,
    "te.lang.cce.te_compute.util": _CHECKS,
    "te.lang.cce.util": _CHECKS,
    "te.platform": f"{_QUERIES} {_BUILD_CONFIG}",
    "te.platform.cce_build": "tvm.scheduling",
    "te.platform.cce_policy": "common.registering:disableL2",
    "te.platform.insn_cmd": "common.queries",
    "te.platform.cce_conf": _QUERIES,
    "te.platform.cce_intrin": "common.queries",
    "te.platform.cce_params": "common.queries",
    "te.platform.fusion_manager": "common.registering",
    "te.utils": "",
    "te.utils.cce": "dsl.building",
    "te.utils.op_utils": _CHECKS,
    "topi": "common.shape_util:cast",
    "topi.cce": "",
    "topi.cce.util": f"{_CHECKS} {_QUERIES}",
    "topi.generic": "dsl.building",
    "topi.generic.cce": "dsl.building",
    "impl": "",
    "impl.common_util": "common.constants",
    "impl.constant_util": "common.constants",
    "impl.util": "",
    "impl.util.platform_adapter": f"{_HELPERS} {_BUILD_CONFIG} {_OPERATION} {_DSL}",
    "impl.util.fusion_util": "common.computations:reuse_input_as_output",
    "impl.util.reduce_pattern_adapter": _UTIL,
    "impl.util.util_attr_common": _UTIL,
    "impl.util.util_build": "tvm.scheduling:set_bool_storage_config",
    "impl.util.util_common": _UTIL,
    "impl.util.util_compute": _UTIL,
    "impl.util.util_frac_z": _UTIL,
    "impl.util.util_select_op_base": "common.formats",
    "impl.util.util_soc_common": _UTIL,
}
"""For each module, ours whose names it has, the first of which wins. `module:name` gives only that name."""

_ADAPTER = {
    "buildcfg": "tbe.common.buildcfg",
    "error_manager": "tbe.common.utils.errormgr",
    "error_manager_cube": "tbe.common.utils.errormgr",
    "error_manager_util": "tbe.common.utils.errormgr",
    "error_manager_vector": "tbe.common.utils.errormgr",
    "log": "tbe.common.utils.log",
    "operation": "tbe.dsl.base.operation",
    "para_check": "tbe.common.utils.para_check",
    "platform_info": "tbe.common.platform",
    "shape_util": "tbe.common.utils.shape_util",
    "tbe": "tbe.dsl",
    "tbe_build": "tbe.common.buildcfg",
    "tbe_context": "tbe.common.context",
    "tbe_platform": "te.platform",
    "PlatformApi": "te.platform",
    "tbe_register": "tbe.common.register",
    "tik": "tbe.tik",
    "tvm": "tbe.tvm",
}
_ALIASES = {
    "impl.util_soc_common": "impl.util.util_soc_common",
    "tbe.tvm.topi": "topi",
    "te.lang.cce.te_schedule": "tbe.dsl.static_schedule",
    "te.lang.dynamic": "te.lang.cce",
    "te.op": "te.lang.base.operation",
    "te.platform.fusion_manager.fusion_manager": "te.platform.fusion_manager",
    "te.tik": "tbe.tik",
    "te.tvm": "tbe.tvm",
    "te.utils.error_manager": "tbe.common.utils.errormgr",
    "te.utils.para_check": "tbe.common.utils.para_check",
    "te.utils.shape_util": "tbe.common.utils.shape_util",
    **{f"impl.util.platform_adapter.{name}": target for name, target in _ADAPTER.items()},
}


def _resolved(name: str) -> str:
    """The name without an alias at its start."""
    alias = next((it for it in _ALIASES if f"{name}.".startswith(f"{it}.")), None)
    return name if alias is None else _resolved(_ALIASES[alias] + name.removeprefix(alias))


def _is_known(name: str) -> bool:
    return _resolved(name) in _PARTS


def _offered(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """What a module imports is not offered, unless it is a package, which imports only for that."""
    is_package = hasattr(module, "__path__")
    for name, value in vars(module).items():
        owner = getattr(value, "__module__", None) or module.__name__
        is_own = is_package or not callable(value) or owner.startswith((f"{__package__}.", "builtins"))
        is_hidden = name.startswith("_") or (
            isinstance(value, ModuleType) and name not in vars(module).get("__all__", ())
        )
        if is_own and not is_hidden:
            yield name, value


@cache
def _names_of(module: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for part in reversed(_PARTS.get(module, "").split()):
        path, _, only = part.partition(":")
        ours = importlib.import_module(f"{__package__}.{path}")
        names |= {only: getattr(ours, only)} if only else dict(_offered(ours))
    return names


class Namespace(ModuleType):
    """One of CANN's modules. Any name that it lacks is `Missing`, and so is refused where it is used."""

    def __init__(self, name: str, others: "Namespaces") -> None:
        super().__init__(name)
        self.__path__, self.__others__ = [], others

    def __getattr__(self, name: str) -> Any:
        names = _names_of(_resolved(self.__name__))
        if name == "__all__":
            return list(names)
        if name.startswith("__"):
            raise AttributeError(name)
        if name in names:
            return names[name]
        full = f"{self.__name__}.{name}"
        return self.__others__[full] if _is_known(full) else Missing(full)

    def __setattr__(self, name: str, value: Any) -> None:
        """Python binds an imported module in its parent, where `tbe.dsl.compute` must stay a function."""
        if not isinstance(value, ModuleType):
            super().__setattr__(name, value)


class Namespaces(dict[str, Namespace]):
    """Each project has its own, since files assign to the names in them."""

    def __missing__(self, name: str) -> Namespace:
        return self.setdefault(name, Namespace(name, self))
