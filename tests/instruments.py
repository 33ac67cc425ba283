"""Channels at 10 Hz, written in each format by its own library."""

import json
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

NAMES, UNITS, START = ["pump", "flow"], ["kW", "m3/s"], datetime(2024, 3, 1, 12)


def _names(values):
    return [*NAMES, *(f"sensor {n}" for n in range(2, len(values)))]


def _units(values):
    return [*UNITS, *["V"] * (len(values) - 2)]


def _times(values):
    return pd.date_range(START, periods=len(values[0]), freq="100ms").astype(str)


def write_edf(path, values, rates=None, marks=()):
    import edfio

    wide = path.suffix == ".bdf"
    signal, file = (edfio.BdfSignal, edfio.Bdf) if wide else (edfio.EdfSignal, edfio.Edf)
    file(
        [
            signal(row, rate, label=name, physical_dimension=unit)
            for row, rate, name, unit in zip(
                values, rates or [10] * len(values), _names(values), _units(values), strict=True
            )
        ],
        recording=edfio.Recording(startdate=START.date()),
        starttime=START.time(),
        annotations=[edfio.EdfAnnotation(*mark) for mark in marks] or None,
    ).write(path)


def write_new_mat(path, content):
    """Version 7.3 as MATLAB lays it out: HDF5 behind a header, with the axes reversed."""
    import h5py

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for key, inner in value.items():
                put(node, key, inner)
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "u2")
            node, kind = group.create_dataset(name, data=codes[:, None]), "char"
        elif np.asarray(value).dtype == object:
            store = file.require_group("#refs#")
            cells = [[put(store, str(len(store)), one).ref] for one in value]
            node, kind = group.create_dataset(name, data=cells, dtype=h5py.ref_dtype), "cell"
        elif np.iscomplexobj(value):
            parts = np.rec.fromarrays([value.T.real, value.T.imag], names=["real", "imag"])
            node, kind = group.create_dataset(name, data=parts), "double"
        else:
            numbers, packing = np.atleast_2d(value).T * 1.0, 3 if "packed" in path.name else None
            node, kind = group.create_dataset(name, data=numbers, compression=packing), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in content.items():
            put(file, name, value)
    with path.open("r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_mat(path, values):
    from scipy.io import savemat

    texts = {"names": np.array(_names(values), object), "units": np.array(_units(values), object)}
    write = write_new_mat if "new" in path.name else partial(savemat, do_compression=True)
    write(path, {"fs": 10, **texts, "x": values.T})


def write_hdf5(path, values):
    import h5py

    with h5py.File(path, "w") as file:
        file["time"] = np.arange(values.shape[1]) / 10
        file["time"].attrs["units"] = f"seconds since {START}"
        for name, unit, row in zip(_names(values), _units(values), values, strict=True):
            file[name] = row
            file[name].attrs["units"] = unit


def write_netcdf(path, values):
    import netCDF4

    with netCDF4.Dataset(
        path, "w", format="NETCDF3_CLASSIC" if "3" in path.name else "NETCDF4"
    ) as file:
        file.createDimension("time", values.shape[1])
        rows = (np.arange(values.shape[1]) / 10, *values)
        for name, unit, row in zip(
            ["time", *_names(values)],
            [f"seconds since {START}", *_units(values)],
            rows,
            strict=True,
        ):
            file.createVariable(name, "f8", "time")[:] = row
            file[name].units = unit


def write_tdms(path, values):
    from nptdms import ChannelObject, TdmsWriter

    clock = {"wf_increment": 0.1, "wf_start_time": np.datetime64(START, "us")}
    with TdmsWriter(path) as file:
        file.write_segment(
            [
                ChannelObject("rig", name, row, clock | {"unit_string": unit})
                for name, unit, row in zip(_names(values), _units(values), values, strict=True)
            ]
        )


def write_json(path, values):
    columns = {
        "time": list(_times(values)),
        **dict(zip(_names(values), values.tolist(), strict=True)),
    }
    if path.suffix == ".jsonl":
        pd.DataFrame(columns).to_json(path, orient="records", lines=True)
    else:
        units = dict(zip(_names(values), _units(values), strict=True))
        path.write_text(json.dumps({"site": "A", "fast_units": units, "fast": columns}))


def write_ts(path, values):
    rows = (",".join(map("({},{})".format, _times(values), row)) for row in values)
    path.write_text("@timeStamps true\n@classLabel true ok\n@data\n" + ":".join(rows) + ":ok\n")


def write_arff(path, values):
    steps = "".join(f"@attribute att{n} numeric\n" for n in range(values.shape[1]))
    top = f"@relation r\n@attribute x relational\n{steps}@end x\n@attribute class {{ok}}\n@data\n"
    path.write_text(top + "'" + "\\n".join(",".join(map(str, row)) for row in values) + "',ok\n")


WRITERS = {
    **dict.fromkeys(("t.edf", "t.bdf"), write_edf),
    **dict.fromkeys(("old.mat", "new.mat"), write_mat),
    **dict.fromkeys(("v3.nc", "v4.nc"), write_netcdf),
    **dict.fromkeys(("t.json", "t.jsonl"), write_json),
    "t.h5": write_hdf5,
    "t.tdms": write_tdms,
    "t.ts": write_ts,
    "t.arff": write_arff,
}
