"""Packs the windlass command. Installations from git run this too, so it needs only Python 3.9's own library."""


class PackagingError(Exception):
    """Why nothing was packed, and what to do about it."""
