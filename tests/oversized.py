"""Small files that ask for gigabytes, or for work without end."""

import bz2
import json
import struct

import h5py
import netCDF4
import numpy as np
import scipy.io

from tests.instruments import write_new_mat


def cell_of_a_billion(path):
    cell = np.empty((7, 1), object)
    cell.fill(1.0)
    scipy.io.savemat(path, {"x": cell})
    sizes = (struct.pack("<ii", rows, 1) for rows in (7, 10**9))
    path.write_bytes(path.read_bytes().replace(*sizes, 1))


def structs_that_double(path):
    write_new_mat(path, {})
    with h5py.File(path, "r+") as file:
        inner = file.create_group("#refs#/0")
        for depth in range(1, 40):
            outer = file.create_group(f"#refs#/{depth}")
            outer["left"] = outer["right"] = inner
            inner = outer
        file["x"] = inner


def a_billion_names(path):
    with h5py.File(path, "w") as file:
        file.create_group("df").attrs["pandas_type"] = np.bytes_("frame")
        file["df/axis1"], file["df/block0_values"] = np.arange(50), np.ones((50, 2))
        file.create_dataset("df/block0_items", (10**9,), "S8", chunks=(10**5,))


def a_long_axis(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", 50)
        file.createDimension("depth", 10**9)
        file.createVariable("x", "f8", ("time", "depth"), zlib=True)


def a_chunk_a_cell(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (10**7, 2), "f8", chunks=(1, 1))


def a_key_a_record(path):
    path.write_text(json.dumps([{f"k{n}": n} for n in range(40_000)]))


def short_rows_under_many_names(path):
    top = [",".join(f"c{n}" for n in range(4900)), *[",".join("1" * 4900)] * 2]
    path.write_text("\n".join([*top, *"1" * 45_000]))


def one_line_over_and_over(path):
    path.write_bytes(bz2.compress(b"1" * 10**7) * 190)


OVERSIZED = {
    "cell.mat": cell_of_a_billion,
    "structs.mat": structs_that_double,
    "names.h5": a_billion_names,
    "axis.nc": a_long_axis,
    "chunks.h5": a_chunk_a_cell,
    "keys.json": a_key_a_record,
    "ragged.csv": short_rows_under_many_names,
    "line.csv.bz2": one_line_over_and_over,
}
