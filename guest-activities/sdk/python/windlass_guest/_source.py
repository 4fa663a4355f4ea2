"""The module `app`: as it was built, or as `serve --watch` hands it over after an edit."""

import importlib
import importlib.util
import linecache
import os
import sys
from types import ModuleType

from . import _activities, _archive, _generators, _workflows, wants


def _find_folder() -> str:
    spec = importlib.util.find_spec("app")
    if spec is None or spec.origin is None:
        raise RuntimeError("there is no app.py")
    return os.path.dirname(spec.origin)


_FOLDER = _find_folder()
_PACKAGES = f"{_FOLDER}/packages"
_FOREIGN_FOLDERS = (f"{_PACKAGES}/", f"{_FOLDER}/sdk/")


def load() -> None:
    """Imports `app`, with the folder `packages` beside it on the path."""
    sys.path.insert(1, _PACKAGES)
    with _generators.watching():
        importlib.import_module("app")


def pack() -> None:
    """Keeps what a call could import. It runs last in the build."""
    _archive.keep(_FOLDER, _PACKAGES)


def replace(texts: dict[str, str]) -> None:
    """Imports `app` again, with these files in place of all its own. Their paths are relative to its folder."""
    outdated = {name for name, module in list(sys.modules.items()) if _is_own_module(module)}
    for name in outdated:
        del sys.modules[name]
    # What a package has declared stays, since that is not imported again.
    for declared in (_activities.FUNCTIONS, _workflows.WORKFLOWS):
        for name in [name for name, function in declared.items() if function.body.__module__ in outdated]:
            del declared[name]
    for want in [want for want, module in wants.DECLARED.items() if module in outdated]:
        del wants.DECLARED[want]
    _archive.replace(_is_own, {os.path.normpath(f"{_FOLDER}/{path}"): text for path, text in texts.items()})
    linecache.clearcache()
    importlib.import_module("app")


def _is_own(path: str) -> bool:
    return path.startswith(f"{_FOLDER}/") and not path.startswith(_FOREIGN_FOLDERS)


def _is_own_module(module: ModuleType) -> bool:
    spec = getattr(module, "__spec__", None)
    if spec is None:
        return False
    if spec.origin is not None:
        return _is_own(spec.origin)
    namespace_folder = f"{_FOLDER}/{spec.name.replace('.', '/')}"
    return _is_own(f"{namespace_folder}/") and _archive.has_folder(namespace_folder)
