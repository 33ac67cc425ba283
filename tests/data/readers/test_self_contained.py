"""A file opens no other file."""

import gzip

import h5py
import numpy as np
import pytest

from calo_core.base.errors import CaloError
from calo_core.data.loading import load
from tests.instruments import NAMES, WRITERS

VALUES = np.random.default_rng(0).normal(size=(2, 200)).round(3)
PRIVATE = np.arange(200) % 13 + 0.5


def stored_outside(group, name, other):
    PRIVATE.tofile(raw := other.with_suffix(".raw"))
    return group.create_dataset(name, (200,), "f8", external=[(str(raw), 0, PRIVATE.nbytes)])


def linked(group, name, other):
    group[name] = h5py.ExternalLink(str(other), "/x")


def virtual(group, name, other):
    layout = h5py.VirtualLayout((200,), "f8")
    layout[:] = h5py.VirtualSource(str(other), "x", (200,))
    group.create_virtual_dataset(name, layout)


def behind_a_soft_link(group, name, other):
    linked(group.create_group("#hidden"), "x", other)
    group[name] = h5py.SoftLink("/#hidden/x")


def behind_a_reference(group, name, other):
    """No link leads to the array: it lies in a group that only holds itself."""
    island = group.create_group(None)
    island["itself"] = island
    cell = [[stored_outside(island, "x", other).ref]]
    group.create_dataset(name, data=cell, dtype=h5py.ref_dtype)


def behind_an_attribute(group, name, other):
    behind_a_reference(group, name, other)
    group.attrs.create("scale", group.pop(name)[()], dtype=h5py.ref_dtype)


@pytest.fixture
def other(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["x"] = PRIVATE
    return tmp_path / "other.h5"


def assert_refused(path):
    with pytest.raises(CaloError, match="points to data in other files"):
        load(path)


@pytest.mark.parametrize("name", ["t.h5", "v4.nc", "new.mat"])
@pytest.mark.parametrize(
    "point",
    [stored_outside, linked, virtual, behind_a_soft_link, behind_a_reference, behind_an_attribute],
)
def test_every_way_out_of_every_format(tmp_path, other, name, point):
    WRITERS[name](path := tmp_path / name, VALUES)
    with h5py.File(path, "r+") as file:
        point(file, "private", other)
    assert_refused(path)


@pytest.mark.parametrize("block", [0, 512, 4096])
@pytest.mark.parametrize("name", ["t.nc", "t.h5", "t.nc.gz"])
def test_behind_a_user_block_or_packed(tmp_path, other, name, block):
    with h5py.File(path := tmp_path / name, "w", userblock_size=block) as file:
        stored_outside(file, "time", other)
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert_refused(path)


@pytest.mark.parametrize("name", ["t.csv", "t.mat", "t"])
def test_under_another_name(tmp_path, other, name):
    with h5py.File(tmp_path / name, "w") as file:
        virtual(file, "x", other)
    assert_refused(tmp_path / name)


def test_the_names_of_a_frames_columns(tmp_path, other):
    other.write_bytes(b"password")
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_group("df").attrs["pandas_type"] = np.bytes_("frame")
        file["df/block0_values"] = VALUES.T
        file.create_dataset("df/block0_items", (2,), "S4", external=[(str(other), 0, 8)])
    assert_refused(tmp_path / "t.h5")


def test_links_and_references_within_a_file_are_kept(tmp_path):
    WRITERS["t.h5"](tmp_path / "t.h5", VALUES)
    with h5py.File(tmp_path / "t.h5", "r+") as file:
        file["alias"], file["broken"] = h5py.SoftLink("/pump"), h5py.SoftLink("/absent")
        file.create_group("loop")["top"] = file["/"]
        file["time"].make_scale()
        file["pump"].dims[0].attach_scale(file["time"])
        file.attrs["deleted"] = file.create_dataset("gone", data=PRIVATE).ref
        file.attrs["nothing"], file.attrs["part"] = h5py.Reference(), file["flow"].regionref[:9]
        file.attrs["empty"] = h5py.Empty(h5py.ref_dtype)
        del file["gone"]
    np.testing.assert_array_equal(load(tmp_path / "t.h5", channels=NAMES).cases, [VALUES])


def test_netcdf_takes_no_orders_from_a_files_name(tmp_path):
    WRITERS["v4.nc"](tmp_path / "v4.nc", VALUES)
    path = (tmp_path / "v4.nc").rename(tmp_path / "[mode=zarr]file#mode=nczarr,file.nc")
    np.testing.assert_array_equal(load(path).cases, [VALUES])
