"""What `to_hdf` writes reads as the frame itself does, and nothing in it is unpickled."""

import os

import h5py
import numpy as np
import pandas as pd
import pytest

from calo_core.base.errors import CaloError
from calo_core.data.loading import load
from tests.data.schema.readings import HOURS, A, B

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*pickle")
PLAIN = pd.DataFrame({"Größe": A, "count": (B * 9).astype(int), "b": B}, HOURS)
DOORS = np.resize(["open", "shut", "shut"], 120)
FRAMES = {
    "plain": PLAIN,
    "series": PLAIN["b"],
    "seconds": PLAIN.set_axis(pd.Index(np.arange(120) / 4, name="time (s)")),
    "elapsed": PLAIN.set_axis(HOURS - HOURS[0]),
    "zoned": PLAIN.set_axis(pd.date_range("2024-03-01", periods=120, tz="Europe/Berlin")),
    "months": PLAIN.set_axis(pd.period_range("2001", periods=120, freq="M")),
    "days": PLAIN.set_axis(pd.date_range("2024", periods=120).date),
    "mixed": PLAIN.reset_index(names="when").assign(on=B > 5, door=DOORS, small=A.astype("f4")),
    "objects": PLAIN.assign(door=pd.Series([None, *DOORS[1:].tolist()], HOURS, object)),
    "cases": PLAIN.set_axis(pd.MultiIndex.from_product([[*"pq"], range(60)], names=["id", "t"])),
    "unnamed": pd.DataFrame(np.c_[A, B]),
}


@pytest.mark.parametrize("layout", ["fixed", "table"])
@pytest.mark.parametrize("name", FRAMES)
def test_the_frame_as_it_was(tmp_path, name, layout):
    FRAMES[name].to_hdf(tmp_path / "f.h5", key="frame", format=layout)
    assert load(tmp_path / "f.h5", name="data").digest == load(FRAMES[name]).digest


def test_categories_and_a_choice_of_keys(tmp_path):
    frame = PLAIN.assign(door=pd.Categorical(DOORS))
    frame.to_hdf(path := tmp_path / "f.h5", key="site/north", format="table", data_columns=["b"])
    PLAIN.to_hdf(path, key="south", complevel=1)
    with pytest.raises(CaloError, match="holds site/north and south"):
        load(path)
    assert load(path, variable="site/north", name="data").digest == load(frame).digest


def test_a_compression_that_cannot_be_read_is_named(tmp_path):
    (PLAIN * 0).to_hdf(tmp_path / "f.h5", key="frame", complib="blosc2", complevel=5)
    with pytest.raises(CaloError, match="Save it with zlib"):
        load(tmp_path / "f.h5")


def test_a_column_of_other_objects_is_left_out_and_named(tmp_path):
    PLAIN.assign(day=HOURS.date).to_hdf(tmp_path / "f.h5", key="frame")
    data = load(tmp_path / "f.h5")
    assert data.channels == list(PLAIN) and data.notes[-1].endswith("not plain text: day.")


def test_a_pickle_in_it_runs_nothing(tmp_path):
    PLAIN.to_hdf(path := tmp_path / "f.h5", key="frame", format="table")
    with h5py.File(path, "r+") as file:
        call = f"cos\nmkdir\n(V{(tmp_path / 'made').as_posix()}\ntR0".encode()
        file["frame"].attrs["non_index_axes"] = np.bytes_(
            call + file["frame"].attrs["non_index_axes"]
        )
    assert load(path).channels == list(PLAIN) and os.listdir(tmp_path) == ["f.h5"]
