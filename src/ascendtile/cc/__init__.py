"""`ascendtile cc`: builds hand-written Ascend C, with its host code, into programs and libraries."""
