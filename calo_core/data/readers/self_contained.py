"""A file opens no other file.

HDF5, and so NetCDF 4 and MATLAB 7.3, can name any file on the machine: in a link, as an array's
storage, or as the source of a virtual array. Its libraries follow all three.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.files import File

_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def require_self_contained(file: File) -> None:
    """HDF5 that cannot be looked through is refused too."""
    with file.open() as stream:
        if _is_hdf5(stream) and _points_outside(stream):
            raise CaloError(
                f"{file.name} points to data in other files, which are never opened. Save it with "
                "all its data inside, or load those files themselves."
            )


def _is_hdf5(stream: IO[bytes]) -> bool:
    """The signature may follow a block of anything, of 512 bytes or any doubling of that."""
    place = 0
    while (found := stream.read(len(_SIGNATURE))) and found != _SIGNATURE:
        stream.seek(place := max(512, 2 * place))
    return bool(found)


def _points_outside(stream: IO[bytes]) -> bool:
    """Looks at all that links and references lead to. A soft link is only a path of other links."""
    import h5py
    from h5py import h5a, h5d, h5g, h5l, h5o, h5r, h5t

    with h5py.File(stream) as root:
        waiting, seen = [root["/"].id], set()
        while waiting:
            if (node := waiting.pop()) in seen:
                continue
            seen.add(node)
            values = []
            if isinstance(node, h5g.GroupID):
                kinds = {name: node.links.get_info(name).type for name in node}
                if set(kinds.values()) - {h5l.TYPE_HARD, h5l.TYPE_SOFT}:
                    return True
                waiting += (h5o.open(node, name) for name in kinds if kinds[name] == h5l.TYPE_HARD)
            elif isinstance(node, h5d.DatasetID):
                storage = node.get_create_plist()
                if storage.get_external_count() or storage.get_layout() == h5d.VIRTUAL:
                    return True
                if node.get_type().detect_class(h5t.REFERENCE):
                    values.append(h5py.Dataset(node)[()])
            for index in range(h5a.get_num_attrs(node)):
                attribute = h5a.open(node, index=index)
                if attribute.get_type().detect_class(h5t.REFERENCE):
                    values.append(h5py.AttributeManager(h5py.HLObject(node))[attribute.name])
            for reference in _leaves(values):
                # Deleting an array leaves references to it, which lead nowhere.
                with suppress(KeyError, ValueError):
                    if isinstance(reference, h5py.Reference) and reference:
                        waiting.append(h5r.dereference(reference, root.id))
    return False


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray | np.void):
        value = value.tolist()
    if isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner)
    else:
        yield value
