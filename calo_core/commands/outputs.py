"""Before any work: that a command's outputs can be written, and are not among its inputs."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from calo_core.base.errors import CaloError
from calo_core.base.folders import check_writable


def check_outputs(outputs: Sequence[Path], inputs: Iterable[str | Path]) -> None:
    """Files are compared by identity, which sees through links, `..` and a disk's blind case."""
    existing = [path for path in outputs if path.expanduser().is_file()]
    for file in _files(inputs) if existing else ():
        for path in existing:
            if file.is_file() and file.samefile(path.expanduser()):
                raise CaloError(
                    f"Writing {path} would replace the input {file}. Give the output another name"
                    " or folder."
                )
    for path in outputs:
        check_writable(path)


def _files(inputs: Iterable[str | Path]) -> Iterator[Path]:
    from calo_core.data.readers.registry import SUFFIXES

    for path in (Path(given).expanduser() for given in inputs):
        yield path
        if path.is_dir():
            yield from (file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
