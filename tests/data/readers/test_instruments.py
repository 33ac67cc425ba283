"""Files that each format's own library wrote keep their numbers, names, units and clock."""

import json

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
from nptdms import ChannelObject, TdmsWriter

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.decisions import Ambiguous
from calo_core.data.loading import load
from tests.instruments import NAMES, START, UNITS, WRITERS, write_edf, write_new_mat

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(2, 200)).round(3)
TIMES = pd.date_range(START, periods=200, freq="100ms")
TABLE = pd.DataFrame({"time": TIMES.astype(str), "pump": VALUES[0], "flow": VALUES[1]})
CUBE = RNG.normal(size=(6, 2, 50))


def question(path, **keywords):
    with pytest.raises(Ambiguous) as asked:
        load(path, **keywords)
    return asked.value.keyword, list(asked.value.choices.values())


@pytest.mark.parametrize("name", WRITERS)
def test_round_trip(tmp_path, name):
    WRITERS[name](tmp_path / name, VALUES)
    data = load(tmp_path / name, channels=NAMES if name == "t.h5" else None)  # It sorts by name.
    unnamed = name.endswith((".ts", ".arff"))
    assert data.channels == (["0", "1"] if unnamed else NAMES)
    np.testing.assert_allclose(data.cases, [VALUES], atol=2e-4 if name.endswith("df") else 0)
    if not name.endswith(".arff"):
        assert (str(data.step), data.breaks) == ("100 ms", None)
    if not name.endswith((".arff", ".mat")):
        np.testing.assert_array_equal(data.times[0], TIMES)
    if not (unnamed or name.endswith(".jsonl")):
        assert data.units == dict(zip(NAMES, UNITS, strict=True))
    if data.reading and name != "t.h5":
        assert (
            load(tmp_path / name, like=data.reading.precedent(data.channels)).digest == data.digest
        )


@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
@pytest.mark.parametrize("name", WRITERS)
def test_cut_short(tmp_path, name, share):
    WRITERS[name](path := tmp_path / name, VALUES)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share) - 9])
    with pytest.raises(CaloError, match=f"{name} .*cut short"):
        load(path)


@pytest.mark.parametrize("name", WRITERS)
def test_limits(tmp_path, monkeypatch, in_this_process, name):
    WRITERS[name](tmp_path / name, VALUES)
    monkeypatch.setattr(limits, "MAX_CELLS", 300)
    with pytest.raises(CaloError, match="cells, and the limit is 300"):
        load(tmp_path / name)


class TestEdf:
    def test_rates_and_annotations(self, tmp_path):
        marks = [(2, 5, "awake"), (7, 13, "asleep"), (9.5, None, "snore")]
        write_edf(tmp_path / "n.edf", [VALUES[0], VALUES[1, :40]], rates=(10, 2), marks=marks)
        data = load(tmp_path / "n.edf")
        np.testing.assert_allclose(data.cases[0][1, ::5], VALUES[1, :40], atol=2e-4)
        assert np.isnan(data.cases[0][1]).sum() == 160
        assert data.row_labels[0][[0, 20, 69, 70]].tolist() == ["", "awake", "awake", "asleep"]
        cut = {"events": "annotations", "event_names": "snore", "before": "1 s", "after": "500 ms"}
        trials = load(tmp_path / "n.edf", **cut)
        np.testing.assert_array_equal(trials.cases, [data.cases[0][:, 85:100]])

    def test_folders_of_recordings_beside_their_descriptions(self, tmp_path):
        for number in range(8):
            (folder := tmp_path / ("ill", "well")[number // 4]).mkdir(exist_ok=True)
            write_edf(folder / f"sub{number // 2}_run{number % 2}.edf", VALUES + number)
            (folder / f"sub{number}.json").write_text('{"device": "X"}')
        data = load(tmp_path)
        assert (data.labels[-1], data.subjects[-1], str(data.step)) == ("well", "sub3", "100 ms")


@pytest.mark.parametrize("write", [scipy.io.savemat, write_new_mat])
class TestMatlab:
    def test_trials_with_labels_in_a_struct(self, tmp_path, write):
        names = np.array(NAMES, object)
        eeg = {"data": CUBE.transpose(1, 2, 0), "srate": 250, "clab": names, "y": [1, 2] * 3}
        write(tmp_path / "e.mat", {"EEG": eeg})
        data = load(tmp_path / "e.mat")
        np.testing.assert_array_equal(data.cases, CUBE)
        assert (data.channels, str(data.step), data.labels[1]) == (NAMES, "4 ms", "2")

    def test_the_user_chooses_among_variables_and_axes(self, tmp_path, write):
        write(path := tmp_path / "e.mat", {"raw": VALUES.T, "trials": CUBE})
        assert question(path) == ("variable", [["raw"], ["trials"]])
        np.testing.assert_array_equal(load(path, variable="raw").cases, [VALUES])
        keyword, choices = question(path, variable="trials")
        assert (keyword, len(choices), choices[0]) == ("axes", 6, "case channel time")
        np.testing.assert_array_equal(load(path, variable="trials", axes=choices[0]).cases, CUBE)

    def test_a_cell_of_unequal_trials(self, tmp_path, write):
        cells = np.empty(3, object)
        cells[:] = [CUBE[0], CUBE[1, :, :30], CUBE[2]]
        write(tmp_path / "e.mat", {"trial": cells, "fsample": 100})
        assert [case.shape for case in load(tmp_path / "e.mat").cases] == [
            (2, 50),
            (2, 30),
            (2, 50),
        ]

    def test_vectors_with_matlabs_dates(self, tmp_path, write):
        days = 739_252 + np.arange(200) / 24
        write(tmp_path / "e.mat", {"time": days, "pump": VALUES[0], "flow": VALUES[1]})
        data = load(tmp_path / "e.mat", channels=NAMES)
        np.testing.assert_array_equal(data.times[0], pd.date_range("2024", periods=200, freq="h"))


def test_an_array_past_the_limit_is_refused_by_its_shape(tmp_path):
    with h5py.File(tmp_path / "z.h5", "w") as file:
        file.create_dataset("x", (10**6, 10**6), "f8", compression="gzip")
    with pytest.raises(CaloError, match="cells, and the limit"):
        load(tmp_path / "z.h5")


class TestHdf5:
    def test_a_matrix_with_its_names_and_rate(self, tmp_path):
        with h5py.File(tmp_path / "m.h5", "w") as file:
            file["rig/data"] = VALUES.T
            file["rig/data"].attrs["channel_names"] = NAMES
            file["rig"].attrs["sampling_rate"] = 50
            file["gains"] = [1.0, 2.0]
        data = load(tmp_path / "m.h5")
        np.testing.assert_array_equal(data.cases, [VALUES])
        assert (data.channels, str(data.step)) == (NAMES, "20 ms")

    def test_records_and_the_layout_of_pandas(self, tmp_path):
        with h5py.File(tmp_path / "m.h5", "w") as file:
            file["log"] = np.rec.fromarrays([np.arange(200) / 10, *VALUES], names=["t", *NAMES])
            frame = file.create_group("df")
            frame.attrs["pandas_type"] = np.bytes_("frame")
            frame["axis1"], frame["block0_values"] = TIMES.as_unit("ns").asi8, VALUES.T
            frame["axis0"] = frame["block0_items"] = np.array(NAMES, "S")
            frame["axis1"].attrs["kind"] = np.bytes_("datetime64")
        for variable, step in (("log", "0.1 time units"), ("df", "100 ms")):
            data = load(tmp_path / "m.h5", variable=variable)
            np.testing.assert_array_equal(data.cases, [VALUES])
            assert (data.channels, str(data.step)) == (NAMES, step)


class TestNetcdf:
    GRID = RNG.normal(size=(40, 3, 4))

    def write(self, path, unit="days since 2000-01-01", calendar="standard", every=1):
        with netCDF4.Dataset(path, "w") as file:
            axes = {"time": np.arange(40) * every, "lat": [0, 30, 60], "lon": [0, 90, 180, 270]}
            for axis, values in axes.items():
                file.createDimension(axis, len(values))
                file.createVariable(axis, "f8", axis)[:] = values
            file["time"].setncatts({"units": unit, "calendar": calendar})
            file.createVariable("sst", "f8", tuple(axes), fill_value=-1.5)[:] = self.GRID
            file["sst"][0, 1, 3] = np.ma.masked
        return path

    def test_the_user_chooses_on_a_grid(self, tmp_path):
        path = self.write(tmp_path / "g.nc")
        assert question(path) == ("grid", ["mean", "lat=30, lon=180", "all"])
        point = load(path, grid="lat=35, lon=-80")
        np.testing.assert_array_equal(point.cases, [[[np.nan, *self.GRID[1:, 1, 3]]]])
        assert load(path, grid="all").channels[1] == "lat=0 lon=90"
        mean = np.average(self.GRID.mean(axis=2), axis=1, weights=[1, 0.75**0.5, 0.5])
        np.testing.assert_allclose(load(path, grid="mean").cases[0][0, 1:], mean[1:])
        with pytest.raises(CaloError, match="has the axes lat and lon"):
            load(path, grid="height=2")

    @pytest.mark.parametrize(
        ("unit", "calendar", "every", "step"),
        [
            ("days since 2000-01-30", "360_day", 30, "1 month"),
            ("months since 2000-01-01", "standard", 1, "1 month"),
            ("hours since 2000-01-01 00:00:0.0", "noleap", 48, "2 days"),
        ],
    )
    def test_calendars(self, tmp_path, unit, calendar, every, step):
        data = load(self.write(tmp_path / "g.nc", unit, calendar, every), grid="mean")
        assert (str(data.step), data.breaks, str(data.times[0][0])[:7]) == (step, None, "2000-01")

    def test_stations_are_channels(self, tmp_path):
        with netCDF4.Dataset(tmp_path / "s.nc", "w") as file:
            file.createDimension("station", 2)
            file.createDimension("time", 200)
            file.createVariable("name", str, "station")[:] = np.array(NAMES, object)
            for name in ("level", "rain"):
                file.createVariable(name, "f8", ("station", "time"))[:] = VALUES
        assert load(tmp_path / "s.nc", variable="rain").channels == NAMES
        data = load(tmp_path / "s.nc")
        assert data.channels == ["level pump", "level flow", "rain pump", "rain flow"]
        np.testing.assert_array_equal(data.cases[0][2:], VALUES)


def test_tdms_groups_with_their_own_rates_or_a_column_of_times(tmp_path):
    with TdmsWriter(tmp_path / "r.tdms") as file:
        file.write_segment(
            [
                ChannelObject("fast", "V/I", VALUES[0], {"wf_increment": 0.1}),
                ChannelObject("slow", "T", VALUES[1, :50], {"wf_increment": 0.4}),
                ChannelObject("log", "Time", TIMES.to_numpy("M8[us]")),
                ChannelObject("log", "flow", VALUES[1]),
            ]
        )
    assert question(tmp_path / "r.tdms") == ("variable", [["fast"], ["log"], ["slow"]])
    data = load(tmp_path / "r.tdms", variable=["fast", "slow"])
    assert (data.channels, str(data.step)) == (["V/I", "T"], "100 ms")
    np.testing.assert_array_equal(data.cases[0][1, ::4], VALUES[1, :50])
    assert str(load(tmp_path / "r.tdms", variable="log").step) == "100 ms"


RECORDS, BY_TIME = TABLE.to_dict("records"), TABLE.set_index("time")
PAIRS = {name: TABLE[["time", name]].to_numpy().tolist() for name in NAMES}


@pytest.mark.parametrize(
    "text",
    [
        *(TABLE.to_json(orient=way) for way in ("records", "columns", "index", "split", "table")),
        *(BY_TIME.to_json(orient=way) for way in ("columns", "index", "split")),
        json.dumps([{"page": 1, "pages": 1}, RECORDS], indent=1),
        json.dumps({"status": "ok", "box": [1, 2, 3], "result": {"rows": RECORDS}}),
        json.dumps([list(TABLE), *TABLE.to_numpy().tolist()]),
        json.dumps([{"metric": name, "values": pairs} for name, pairs in PAIRS.items()]),
        json.dumps(TABLE.melt("time").to_dict("records")),
        json.dumps([{"time": r["time"], "now": {n: r[n] for n in NAMES}} for r in RECORDS]),
    ],
    ids=range(14),
)
def test_shapes_of_json(read, text):
    data = read(text, "t.json")
    assert [name.removeprefix("now ") for name in data.channels] == NAMES
    np.testing.assert_array_equal(data.cases, [VALUES])
    np.testing.assert_array_equal(data.times[0], TIMES)


def test_channels_of_a_ts_file_with_times_of_their_own(read):
    top = "@timeStamps true\n@classLabel true a\n@data\n"
    data = read(top + "(0,1.5),(1,2),(2,?),(9,3):(1,7),(3,8):a\n", "p.ts")
    np.testing.assert_array_equal(data.times[0], [0, 1, 2, 3, 9])
    np.testing.assert_array_equal(data.cases[0][1], [np.nan, 7, np.nan, 8, np.nan])
