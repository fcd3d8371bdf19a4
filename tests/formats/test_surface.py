"""A program written against a release keeps working, so the public surface changes only on purpose."""

from .surface import LISTING, surface


def test_the_public_surface_is_as_listed():
    """If it has only grown, run `surface.py`. A name, parameter or flag that was released must stay."""
    assert list(surface()) == LISTING.read_text().splitlines()
