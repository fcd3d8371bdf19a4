"""An operator's folder inside a repository of many, such as Huawei's `ops-nn`."""

from .sources import find_in_repository
