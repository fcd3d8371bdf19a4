"""An operator's folder inside a repository of many, such as Huawei's `ops-nn`."""

from .sources import RepositorySources, find_in_repository, refuse_other_level
