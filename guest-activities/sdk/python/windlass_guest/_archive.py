"""Modules and package data for use during a call, when the files that the build saw are gone."""

import encodings.cp437  # noqa: F401 - reading the archive needs it, so it cannot come from there
import importlib.abc
import importlib.util
import io
import os
import pkgutil
import sys
import zipfile
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.resources.abc import Traversable, TraversableResources
from pathlib import PurePosixPath
from types import ModuleType

# They need a screen or an installer.
_UNUSABLE_PACKAGES = ("ensurepip", "idlelib", "pydoc_data", "tkinter", "turtledemo", "venv")
_UNUSABLE_ENDINGS = (".pyc", ".pyi", ".so")

# Source shrinks to about a quarter.
_LEAST_COMPRESSION = 3

_buffer = io.BytesIO()
_archive = zipfile.ZipFile(_buffer, "w")
_paths: set[str] = set()
_folders: set[str] = set()
_handed_over: dict[str, str] = {}


def keep(app_folder: str, packages_folder: str) -> None:
    """Packs what an import could ask for, and makes imports look there. It runs last in the build."""
    standard_folder = os.path.dirname(pkgutil.__file__)
    _paths.update(_sources(standard_folder, leaving_out=_UNUSABLE_PACKAGES))
    # Of the activity's own folder only code is taken: its other files may be private.
    _paths.update(_sources(app_folder))
    _paths.update(_files(packages_folder))

    for module in list(sys.modules.values()):
        spec = getattr(module, "__spec__", None)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            continue
        path = spec.origin
        is_installed_elsewhere = path not in _paths and spec.name.partition(".")[0] not in sys.stdlib_module_names
        if is_installed_elsewhere and spec.submodule_search_locations:
            _paths.update(_files(os.path.dirname(path)))
        _paths.add(path)
        module.__loader__ = spec.loader = _Loader(path)

    # A buffer that grows leaves copies of itself in the snapshot, whereas zeros take no room there.
    _buffer.seek(sum(map(os.path.getsize, _paths)) // _LEAST_COMPRESSION)
    _buffer.write(b"\0")
    for path in sorted(_paths):
        with open(path, "rb") as file:
            _archive.writestr(zipfile.ZipInfo(path.lstrip("/")), file.read(), zipfile.ZIP_DEFLATED)
        _folders.update(map(str, PurePosixPath(path).parents))
    sys.path_hooks.insert(0, _Finder)
    sys.path_importer_cache.clear()


def replace(is_outdated: Callable[[str], bool], texts: dict[str, str]) -> None:
    """Drops the outdated files, and adds these."""
    _paths.difference_update([path for path in _paths if is_outdated(path)])
    _folders.difference_update([folder for folder in _folders if is_outdated(f"{folder}/")])
    _paths.update(texts)
    _folders.update(str(folder) for path in texts for folder in PurePosixPath(path).parents)
    _handed_over.update(texts)
    sys.path_importer_cache.clear()


def has_folder(folder: str) -> bool:
    return folder in _folders


def _sources(root: str, leaving_out: tuple[str, ...] = ()) -> Iterator[str]:
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name.isidentifier() and name not in leaving_out]
        yield from (f"{folder}/{name}" for name in names if name.endswith(".py"))


def _files(root: str) -> Iterator[str]:
    for folder, _, names in os.walk(root):
        yield from (f"{folder}/{name}" for name in names if not name.endswith(_UNUSABLE_ENDINGS))


class _Finder(importlib.abc.PathEntryFinder):
    """Finds the modules in one folder."""

    def __init__(self, folder: str) -> None:
        if folder not in _folders:
            raise ImportError(f"{folder} is not in the archive")
        self.folder = folder

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = f"{self.folder}/{fullname.rpartition('.')[2]}"
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if path in _paths:
                return importlib.util.spec_from_file_location(fullname, path, loader=_Loader(path))
        if stem not in _folders:
            return None
        namespace = ModuleSpec(fullname, None)
        namespace.submodule_search_locations = [stem]
        return namespace


class _Loader(importlib.abc.SourceLoader):
    """Loads one module. It also gives tracebacks their lines, and the module the data beside it."""

    def __init__(self, path: str) -> None:
        self.path = path

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        path = os.path.normpath(path)
        if path not in _paths:
            raise FileNotFoundError(f"{path} is not in the component")
        if path in _handed_over:
            return _handed_over[path].encode()
        return _archive.read(path.lstrip("/"))

    def get_resource_reader(self, fullname: str) -> TraversableResources:
        return _Resources(os.path.dirname(self.path))


class _Resources(TraversableResources):
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def files(self) -> Traversable:
        return zipfile.Path(_archive, f"{self.folder.lstrip('/')}/")
