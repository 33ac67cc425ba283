"""What a file states goes before any guess: its rate, time axis, calendar, units and names."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
from nptdms import ChannelObject, TdmsWriter

from calo_core.base.errors import CaloError
from calo_core.data.health import check_health
from calo_core.data.loading import load
from tests.data.schema.readings import A, B, assert_ab, rows
from tests.instruments import write_edf, write_new_mat

RNG = np.random.default_rng(0)
STEPS, NAMES = np.arange(120), np.array(["Oz", "Pz"], object)


def table(top, *columns, separator=","):
    return [*top, *rows(*zip(*columns, strict=True), separator=separator)]


class TestAboveATable:
    @pytest.mark.parametrize("pause", [0, 60_000])
    def test_a_rate_beside_stamps_that_come_in_bursts(self, read, pause):
        stamps = 1_700_000_000_000 + (STEPS // 9 * 9 + 8) * 4 + STEPS % 9 // 8
        stamps[63:] += pause
        data = read(table(["%Sample Rate = 250 Hz", "a,b,Timestamp"], A, B, stamps))
        np.testing.assert_array_equal(data.cases, [[A, B]])
        odd = np.diff(data.times[0]) != np.timedelta64(4, "ms")
        assert (str(data.step), np.flatnonzero(odd).tolist()) == ("4 ms", [62] * bool(pause))
        assert [breaks.tolist() for breaks in data.breaks or ()] == [[63]] * bool(pause)
        assert "The stated rate was used" in data.notes[-1 - bool(pause)]

    def test_steady_stamps_that_disagree_are_kept_and_said_to(self, read):
        data = read(table(["Sampling rate: 1000 Hz", "time (s),a,b"], STEPS / 100, A, B))
        assert_ab(data, "10 ms")
        assert "1 ms apart, but by time (s) they are 10 ms" in check_health(data).findings[0]

    def test_settings_under_their_names_and_markers_above_their_axes(self, read):
        top = ["DataRate\tNumFrames\tUnits", "50\t120\tmm", "Frame#\tTime\tToe\t\tHeel\t"]
        columns = STEPS + 1, STEPS / 50, A, B, B, A
        data = read(table([*top, "\t\tX1\tY1\tX2\tY2", ""], *columns, separator="\t"), "w.trc")
        assert data.channels == ["Toe X", "Toe Y", "Heel X", "Heel Y"]
        assert (str(data.step), data.units["Toe X"]) == ("20 ms", "mm")

    def test_a_scopes_start_and_increment(self, read):
        top = ["X,a,b,Start,Increment,", "Sequence,Volt,Volt,-2.0e-03,5.0e-05"]
        data = read(table(top, STEPS, A, B, [""] * 120))
        assert_ab(data, "50 µs")
        assert data.times[0][[0, 40]].tolist() == pytest.approx([-0.002, 0])

    def test_a_bare_rate_above_frames(self, read):
        top = ["Trajectories,,,", "50,,,", "Frame,Sub Frame,a,b", ",,mm,mm"]
        assert_ab(read(table(top, STEPS + 1, 0 * STEPS, A, B)), "20 ms")
        assert_ab(read(table(top, STEPS // 10 + 1, STEPS % 10, A, B)), "20 ms")
        assert read(table(["120", "a,b"], A, B)).step is None

    @pytest.mark.parametrize(("epoch", "step"), [("00:00:00", "25 ms"), ("00:01:00", "1 min")])
    def test_a_rate_in_a_sentence_with_a_start(self, read, epoch, step):
        top = ["--- File created by Tracker 6.1 date format M/d/yyyy at 40 Hz  Filter Normal ---"]
        top += ["Start Time 09:30:00", "Start Date 3/4/2021", f"Epoch Period (hh:mm:ss) {epoch}"]
        data = read(table([*top, "-" * 30, "a,b"], A, B))
        assert_ab(data, step)
        assert data.times[0][0] == np.datetime64("2021-03-04T09:30")

    @pytest.mark.parametrize("line", ["Recorded with a notch at 50 Hz", "Cutoff frequency: 40 Hz"])
    def test_other_frequencies_are_no_rate(self, read, line):
        assert_ab(read(table([line, "a,b"], A, B)), None)

    def test_a_counter_that_overflows_midway_keeps_the_order(self, read):
        top = ["// Update Rate: 100.0Hz", "PacketCounter,a,b"]
        assert_ab(read(table(top, (STEPS + 65_500) % 65_536, A, B)), "10 ms")

    def test_settings_that_end_in_an_equals_sign(self, read):
        top = ["Interval=,0.001 s", "ChannelTitle=,a,b", "Range=,2.000 V,10.000 V"]
        assert_ab(read(table(top, STEPS / 1000, A, B)), "1 ms")

    def test_a_level_of_names_that_tells_nothing_apart(self, read):
        levels = [["net_with_a_long_name"], ["Nose", "Tail"], ["x", "y"]]
        columns = pd.MultiIndex.from_product(levels, names=["scorer", "bodyparts", "coords"])
        text = pd.DataFrame(np.c_[A, B, B, A], columns=columns).to_csv()
        assert read(text).channels == ["Nose x", "Nose y", "Tail x", "Tail y"]


def netcdf(path, variables, **axes):
    """`variables` has each one's axes, values and attributes."""
    with netCDF4.Dataset(path, "w") as file:
        for axis, size in axes.items():
            file.createDimension(axis, size)
        for name, (own, values, attributes) in variables.items():
            variable = file.createVariable(name, "f8", own)
            variable.setncatts(attributes)
            variable[:] = values
    return path


class TestNetcdf:
    HOURS = ("time", STEPS, {"units": "hours since 2020-01-01"})

    def test_a_name_alone_makes_no_clock(self, tmp_path):
        variables = {"ts": ("time", A, {}), "time": self.HOURS, "t": ("time", B, {})}
        assert_ab(load(netcdf(tmp_path / "t.nc", variables, time=120)), channels=["ts", "t"])

    def test_all_variables_of_a_grid(self, tmp_path):
        grids = {
            n: (("time", "lat", "lon"), np.resize(v, (2, 2, 120)).T, {})
            for n, v in zip("tu", (A, B), strict=True)
        }
        path = netcdf(tmp_path / "t.nc", {"time": self.HOURS, **grids}, time=120, lat=2, lon=2)
        assert_ab(load(path, grid="mean"), channels="tu")

    def test_very_many_channels_on_one_clock_are_asked_about(self, tmp_path):
        profiles = {name: (("time", "depth"), np.ones((120, 90)), {}) for name in "abcdef"}
        with pytest.raises(CaloError, match="Which is to be read"):
            load(netcdf(tmp_path / "t.nc", {"time": self.HOURS, **profiles}, time=120, depth=90))

    def test_a_forecasts_start_is_not_its_clock(self, tmp_path):
        begun = ("time", 0 * STEPS, self.HOURS[2])
        variables = {"reference_time": begun, "time": self.HOURS, "a": ("time", A, {})}
        assert_ab(load(netcdf(tmp_path / "t.nc", variables | {"b": ("time", B, {})}, time=120)))

    @pytest.mark.parametrize(("name", "axis"), [("time", "row"), ("step", "step")])
    def test_a_clock_without_a_date(self, tmp_path, name, axis):
        variables = {
            "ts": (axis, A, {}),
            name: (axis, STEPS, {"units": "hours"}),
            "b": (axis, B, {}),
        }
        assert_ab(load(netcdf(tmp_path / "t.nc", variables, **{axis: 120})), channels=["ts", "b"])

    def test_a_group_has_the_clock_above_it(self, tmp_path):
        variables = {"time": self.HOURS, "met/a": ("time", A, {}), "met/b": ("time", B, {})}
        assert_ab(load(netcdf(tmp_path / "t.nc", variables, time=120)))

    @pytest.mark.parametrize(("calendar", "days"), [("360_day", 360), ("noleap", 365)])
    def test_a_models_own_dates(self, tmp_path, calendar, days):
        counts = np.arange(8 * days) + 0.5
        stated = {"units": "days since 1981-01-01", "calendar": calendar}
        variables = {"time": ("time", counts, stated), "x": ("time", np.resize(A, 8 * days), {})}
        data = load(netcdf(tmp_path / "t.nc", variables, time=8 * days))
        assert (str(data.step), data.breaks, check_health(data).findings) == ("1 day", None, [])
        own, times = netCDF4.num2date(counts, **stated), pd.DatetimeIndex(data.times[0])
        assert times.is_monotonic_increasing and times.is_unique
        assert [(t.year, t.month, min(t.day, 28)) for t in times] == [
            (t.year, t.month, min(t.day, 28)) for t in own
        ]

    def test_values_outside_the_valid_range_are_counted(self, tmp_path):
        stated = {"valid_range": [0.0, 25.0], "missing_value": -1.0}
        variables = {"time": self.HOURS, "a": ("time", [-1, *A[1:]], stated)}
        data = load(netcdf(tmp_path / "t.nc", variables, time=120))
        assert f"valid range: {np.sum(A[1:] > 25)} cells of a." in " ".join(data.notes)


def cell(*members):
    cells = np.empty(len(members), object)
    cells[:] = list(members)
    return cells


@pytest.mark.parametrize("write", [scipy.io.savemat, write_new_mat])
class TestMatlab:
    @pytest.fixture
    def opened(self, tmp_path, write):
        return lambda **content: write(tmp_path / "m.mat", content) or load(tmp_path / "m.mat")

    @pytest.mark.parametrize("shape", [(3, 40), (40, 12)])
    def test_trials_with_their_names_and_times(self, opened, shape):
        trials, times = RNG.normal(size=(5, *shape)), np.arange(shape[1]) / 250 - 0.02
        names = [f"E{number}" for number in range(shape[0])]
        content = {"trial": cell(*trials), "time": cell(*[times] * 5), "label": cell(*names)}
        data = opened(data=content | {"fsample": 250})
        np.testing.assert_array_equal(data.cases, trials)
        np.testing.assert_array_equal(data.times, [times] * 5)
        assert (data.channels, str(data.step)) == (names, "4 ms")

    def test_the_sensors_positions_need_no_question(self, opened):
        trial, times = RNG.normal(size=(12, 40)), np.arange(40) / 250
        content = {"trial": trial, "time": times, "grad": {"tra": RNG.normal(size=(12, 14))}}
        np.testing.assert_array_equal(opened(data=content).cases, [trial])

    def test_epochs_keep_their_times(self, opened):
        times = np.arange(50) / 250 - 0.1
        data = opened(data=RNG.normal(size=(2, 50, 7)), time=times, fs=250, channels=NAMES)
        np.testing.assert_array_equal(data.times, [times] * 7)

    def test_times_in_milliseconds_and_names_in_a_struct(self, opened):
        content = {"data": np.array([A, B]), "srate": 250, "times": STEPS * 4}
        assert_ab(opened(EEG=content | {"chanlocs": {"labels": NAMES}}), "4 ms", NAMES)

    def test_a_matrix_and_a_vector_on_one_clock(self, opened):
        data = opened(emg=np.c_[A, B], cue=STEPS % 40 // 39, t=STEPS / 200, fs=200, names=NAMES)
        assert (sorted(data.channels), str(data.step)) == (["Oz", "Pz", "cue"], "5 ms")

    def test_simulinks_structure_with_time(self, opened):
        signals = {"values": np.c_[A, B], "label": "speed"}
        data = opened(out={"time": STEPS / 100, "signals": signals})
        assert_ab(data, "10 ms", ["speed 0", "speed 1"])

    def test_inputs_and_an_output_with_their_interval(self, opened):
        assert_ab(opened(u=A, y=B, Ts=0.1), "100 ms", "uy")

    def test_a_name_alone_makes_no_clock(self, opened):
        assert_ab(opened(t=A, u=B), None, "tu")

    def test_complex_numbers_are_named_as_the_cause(self, opened):
        with pytest.raises(CaloError, match=r"z in m\.mat holds complex numbers"):
            opened(z=np.c_[A, B] * 1j)


def test_a_rate_among_numpys_arrays(tmp_path):
    np.savez(tmp_path / "one.npz", data=[A, B], fs=50)
    np.savez(tmp_path / "two.npz", a=A, b=B, fs=50)
    assert_ab(load(tmp_path / "one.npz"), "20 ms", "01")
    assert load(tmp_path / "one.npz").labels is None
    assert_ab(load(tmp_path / "two.npz"), "20 ms")


def test_a_rate_as_an_attribute_of_an_hdf5_neighbour(tmp_path):
    with h5py.File(tmp_path / "n.h5", "w") as file:
        file["series/data"], file["series/starting_time"] = np.c_[A, B], 0.0
        file["series/starting_time"].attrs["rate"] = 500.0
    assert_ab(load(tmp_path / "n.h5"), "2 ms", "01")


class TestTdms:
    def write(self, path, *segments):
        with TdmsWriter(path) as file:
            for part, said in zip(np.split(STEPS, len(segments)), segments, strict=True):
                own = zip("ab", (A, B), strict=True)
                file.write_segment([ChannelObject("rig", n, v[part], said) for n, v in own])
        return load(path)

    def test_an_increment_in_milliseconds(self, tmp_path):
        said = {"wf_increment": 2.0, "wf_xunit_string": "ms"}
        assert_ab(self.write(tmp_path / "t.tdms", said), "2 ms")

    @pytest.mark.parametrize(
        ("seconds", "breaks"), [((0, 4, 3600), [[80]]), ((0, 4.02, 7.99), []), ((0, 0, 0), [])]
    )
    def test_segments_that_state_their_starts(self, tmp_path, seconds, breaks):
        starts = np.datetime64("2024-05-01", "us") + (np.array(seconds) * 1e6).astype("m8[us]")
        segments = ({"wf_increment": 0.1, "wf_start_time": start} for start in starts)
        data = self.write(tmp_path / "t.tdms", *segments)
        np.testing.assert_array_equal(data.cases, [[A, B]])
        assert [own.tolist() for own in data.breaks or ()] == breaks
        assert (str(data.step), data.times[0][0]) == ("100 ms", starts[0])
        assert (data.times[0][80] == starts[2]) == bool(breaks)


class TestEdf:
    def test_an_annotation_that_begins_before_the_recording(self, tmp_path):
        write_edf(tmp_path / "e.edf", [A, B], marks=[(-3, None, "lights"), (-1, 5, "awake")])
        data = load(tmp_path / "e.edf")
        assert data.row_labels[0][[0, 39, 40]].tolist() == ["awake", "awake", ""]
        assert data.events[0]["kind"].tolist() == ["awake"]

    def test_a_date_of_zeros(self, tmp_path):
        write_edf(path := tmp_path / "e.edf", [A, B])
        content = path.read_bytes()
        path.write_bytes(content[:88] + b" " * 80 + b"00.00.00" + content[176:])
        data = load(path)
        assert (data.times[0][10], str(data.step)) == (1, "100 ms")

    def test_a_pause_between_records_is_a_gap(self, tmp_path):
        write_edf(path := tmp_path / "e.edf", RNG.normal(size=(2, 50)), marks=[(4.5, None, "cue")])
        content = path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+4.5\x14", b"+8.5\x14")
        for old, new in ((b"+4\x14\x14", b"+8\x14\x14"), (b"+3\x14\x14", b"+7\x14\x14")):
            content = content.replace(old, new)
        path.write_bytes(content)
        data = load(path)
        assert (data.cases[0].shape, data.breaks[0].tolist()) == ((2, 50), [30])
        assert data.times[0][30] - data.times[0][0] == np.timedelta64(7, "s")
        assert data.events[0]["time"][0] == data.times[0][45]
