"""Every kind of source: .ts, workbooks, Parquet, NumPy files, zips, folders, frames and arrays."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from calo_core.base.errors import CaloError
from calo_core.data import catalogue, files, limits
from calo_core.data.decisions import Ambiguous
from calo_core.data.loading import load

VALUES = np.random.default_rng(0).normal(size=(2, 30)).round(3)
TIMES = pd.date_range("2024-01-01", periods=30, freq="10min")
TABLE = pd.DataFrame({"time": TIMES, "a": VALUES[0], "b": VALUES[1]})
CSV = TABLE.to_csv(index=False).encode()
CASES = np.random.default_rng(1).normal(size=(4, 3, 20))
TS = "@problemName p\n@equalLength true\n@classLabel true x y\n@data\n"


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def written(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def assert_is_the_table(data):
    assert (data.channels, str(data.step)) == (["a", "b"], "10 min")
    np.testing.assert_array_equal(data.cases, [VALUES])
    np.testing.assert_array_equal(data.times, [TIMES])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.CSV", lambda: CSV),
        ("t", lambda: CSV),
        ("t.xls", lambda: CSV.replace(b",", b"\t")),
        ("t.csv.gz", lambda: gzip.compress(CSV)),
        ("t.csv.bz2", lambda: bz2.compress(CSV)),
        ("t.csv.xz", lambda: lzma.compress(CSV)),
        ("t.zip", lambda: zipped({"x/y/t.csv": CSV, "README.txt": "1,2", "__MACOSX/._t.csv": "?"})),
        ("t.zip", lambda: zipped({"inner.zip": zipped({"t.csv.gz": gzip.compress(CSV)})})),
        ("t.parquet", lambda: written(TABLE.to_parquet)),
        ("t.parquet", lambda: written(TABLE.set_index("time").to_parquet)),
        ("t.xlsx", lambda: written(TABLE.to_excel)),
        ("t.csv", lambda: written(lambda to: TABLE.to_excel(to, startrow=3, startcol=2))),
        ("t.npy", lambda: written(lambda to: np.save(to, TABLE.to_records(index=False)))),
        ("t.npz", lambda: written(lambda to: np.savez(to, **TABLE))),
    ],
)
def test_one_table_in_every_format(read, name, content):
    data = read(content(), name)
    assert_is_the_table(data)
    assert data.name == "t"


class TestWorkbooks:
    ROWS = [("date", "time", "a", "b")] + [
        (t.date(), t.time(), a, str(b).replace(".", ",")) for t, a, b in TABLE.to_numpy()
    ]

    def test_the_sheet_with_the_data_is_found(self, read):
        book = workbook(Notes=[["Made in", 2024]], Data=self.ROWS, Old=self.ROWS[:20])
        data = read(written(book.save), "t.xlsx")
        assert_is_the_table(data)
        assert "were not read: Old" in " ".join(data.notes)
        assert read(written(book.save), "t.xlsx", sheet="Old").cases[0].shape == (2, 19)
        with pytest.raises(CaloError, match="no sheet named 'New'"):
            read(written(book.save), "t.xlsx", sheet="New")

    def test_a_stray_cell_far_away_is_refused_before_memory_runs_out(self, read):
        book = workbook(Data=self.ROWS)
        book["Data"]["XFD1048576"] = 1
        with pytest.raises(CaloError, match="XFD1048576"):
            read(written(book.save), "t.xlsx")


class TestTs:
    def test_labels_keep_their_spelling(self, read):
        labels = ["Running", "running", "Maintenance"]
        data = read(TS + "".join(f"1,2:3,?:{label}\n" for label in labels), "p.ts")
        assert data.labels.tolist() == labels
        np.testing.assert_array_equal(data.cases[2], [[1, 2], [3, np.nan]])

    def test_real_lengths_count_for_more_than_the_header(self, read):
        data = read(TS + "1,2,3:4,5,6:x\n1,2:3,4:y\n1,NaN,NaN:2,?,?:y\n", "p.ts")
        assert [case.shape[1] for case in data.cases] == [3, 2, 1]
        assert "claims equal lengths" in data.notes[0]

    def test_time_stamps_and_windows_habits(self, read):
        text = "\ufeff# é\r\n@timeStamps true\r\n@DATA\r\n(0,1.5),(1,2):(0,3),(1,4)\r\n"
        assert read(text, "p.ts").cases[0].tolist() == [[1.5, 2], [3, 4]]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (TS + "1,2:3,4:x\n1,2:3,4,5:y\n", "case 2 of p.ts, channel 1 has 3 values"),
            (TS + "1,2:3,4:x\n1,2:y\n", "Case 2 of p.ts"),
            (TS + "1,oops:x\n", "not a number.*oops"),
            (TS + "1,2:3,4:x\n1,2:3,\n", "[Cc]ase 2 of p.ts"),
            (TS, "no cases"),
            (b"@timeStamps true\n@data\n\xff0,1),(1,2)\n", r"not written as \(time,value\)"),
            ("@timeStamps true\n@data\n(0,1):é0,1)\n", r"not written as \(time,value\)"),
            (b"@timeStamps true\n@data\n(0,1),(\xff,2)\n", "Write numbers or ISO dates"),
            ("let x = 1;", "no @data line"),
        ],
    )
    def test_messages(self, read, text, message):
        with pytest.raises(CaloError, match=message):
            read(text, "p.ts")

    def test_a_pair_as_files_folder_or_zip(self, saved, read):
        members = {"d/P_TEST.ts": TS + "1,2:y\n", "d/P_TRAIN.ts": TS + "3,4:x\n5,6:y\n"}
        paths = [saved(text, name) for name, text in members.items()]
        members |= {"d/P_eq_TRAIN.ts": TS + "0,0:x\n", "d/P.txt": "About 3 cases"}
        for data in load(paths), load(paths[0].parent), read(zipped(members), "P.zip"):
            assert data.splits.tolist() == ["train", "train", "test"]
            assert data.labels.tolist() == ["x", "y", "y"]
            assert data.cases[2].tolist() == [[1, 2]]
        assert load(paths).name == "P"

    def test_shipped_sets_match_the_catalogue(self):
        for name in ("BasicMotions", "JapaneseVowels"):
            data, entry = load(name), catalogue.ARCHIVE[name]
            assert (data.name, len(data.channels)) == (name, entry.channels)
            assert [np.sum(data.splits == s) for s in ("train", "test")] == [
                entry.train,
                entry.test,
            ]
            assert max(case.shape[1] for case in data.cases) == entry.length
            assert len(set(data.labels)) == entry.classes


class TestSeveralTables:
    def test_files_are_cases_and_columns_are_matched_by_name(self, saved):
        other = TABLE.assign(c=1)[["b", "c", "time", "a"]][:20].to_csv(index=False, sep=";")
        saved(other, "d/run10.csv")
        data = load(saved(CSV, "d/run2.csv").parent, files="cases")
        assert (data.channels, data.case_ids.tolist()) == (["a", "b"], ["run2", "run10"])
        np.testing.assert_array_equal(data.cases[1], VALUES[:, :20])
        assert "c was left out, because run2.csv doesn't have it." in data.notes

    def test_folders_give_classes_and_splits(self, read):
        names = [
            f"{s}/{c}/{n}.csv" for s in ("test", "train") for c in ("Run", "sit") for n in (1, 2)
        ]
        data = read(zipped(dict.fromkeys(names, CSV)), "set.zip")
        assert data.labels.tolist() == ["Run", "Run", "sit", "sit"] * 2
        assert data.splits.tolist() == ["train"] * 4 + ["test"] * 4
        assert len(set(data.case_ids)) == 8

    def test_ids_may_repeat_in_a_train_and_a_test_file(self, saved):
        text = TABLE.assign(sample_id=np.repeat([0, 1], 15), label="k").to_csv(index=False)
        data = load([saved(text, "x_test.csv"), saved(text, "x_train.csv")])
        assert data.splits.tolist() == ["train", "train", "test", "test"]

    def test_a_file_for_each_sensor_is_one_recording(self, saved):
        assert_is_the_table(
            load([saved(TABLE[["time", c]].to_csv(index=False), f"{c}.csv") for c in "ab"])
        )

    def test_a_case_in_each_row(self, saved):
        cases = CASES.cumsum(axis=2)[:, 0].round(3) + 9 * np.arange(4)[:, None]
        lines = ["\t".join(map(str, [n % 2, *case])) for n, case in enumerate(cases)]
        data = load([saved(lines, "u_TRAIN.tsv"), saved(lines, "u_TEST.tsv")])
        np.testing.assert_array_equal(data.cases[:4], cases[:, None])
        assert (data.labels.tolist(), data.splits[-1]) == (["0", "1"] * 4, "test")

    def test_files_that_do_not_belong_together(self, saved):
        with pytest.raises(CaloError, match=r"q\.csv has the columns x and y, but p\.csv"):
            load([saved(CSV, "p.csv"), saved("x,y\n1,2\n3,5\n", "q.csv")])
        with pytest.raises(CaloError, match="different kinds"):
            load([saved(CSV, "p.csv"), saved(TS + "1,2:x", "q.ts")])


class TestArrays:
    def test_shapes(self):
        np.testing.assert_array_equal(load(CASES).cases, CASES)
        np.testing.assert_array_equal(load(CASES[0]).cases, CASES[:1])
        np.testing.assert_array_equal(load(CASES[0].T, transpose=True).cases, CASES[:1])
        np.testing.assert_array_equal(load(CASES[0].tolist()).cases, CASES[:1])
        data = load([CASES[0], CASES[1, :, :5]], labels=["p", "q"])
        assert ([case.shape for case in data.cases], data.labels[1]) == ([(3, 20), (3, 5)], "q")
        assert load(data) is data

    @pytest.mark.parametrize(
        "source",
        [[], np.zeros((2, 2, 2, 2)), [["a", "b"]], [CASES[0], CASES[1, :2]], {}, CASES * 1j],
    )
    def test_what_is_no_data(self, source):
        with pytest.raises(CaloError):
            load(source)

    def test_frames(self):
        table = TABLE.assign(b=TABLE.b.where(TABLE.b > 0, -9999))
        before = table.copy()
        assert np.isnan(load(table).cases[0]).any()
        pd.testing.assert_frame_equal(table, before)
        assert_is_the_table(load(TABLE.set_index("time").astype("Float64")))
        assert_is_the_table(load(TABLE.astype(str)))
        assert str(load(TABLE.set_index(TIMES - TIMES[0])[["a", "b"]]).step) == "10 min"
        assert len(load(pd.concat([TABLE, TABLE], keys=[0, 1])).cases) == 2
        assert load([TABLE, TABLE], labels=[0, 1]).labels.tolist() == [0, 1]

    def test_npz_with_labels_names_and_a_split(self, read):
        arrays = {
            "X_train": CASES[:3],
            "y_train": ["A", "a", "b"],
            "X_test": CASES[3:],
            "y_test": ["b"],
        }
        data = read(written(lambda to: np.savez(to, **arrays, channels=list("pqr"))), "set.npz")
        np.testing.assert_array_equal(data.cases, CASES)
        assert (data.name, data.channels, data.labels.tolist()) == ("set", [*"pqr"], [*"Aabb"])
        assert data.splits.tolist() == ["train", "train", "train", "test"]

    def test_which_way_time_runs_in_a_file(self, read):
        for array in VALUES, VALUES.T:
            data = read(written(lambda to: np.save(to, array)), "x.npy")  # noqa: B023
            np.testing.assert_array_equal(data.cases, [VALUES])
        with pytest.raises(Ambiguous, match="Which way"):
            read(written(lambda to: np.save(to, np.ones((50, 20)))), "x.npy")

    def test_nothing_is_unpickled(self, read):
        with pytest.raises(CaloError, match="pickled"):
            read(written(lambda to: np.save(to, np.array([{}], object))), "x.npy")


@pytest.mark.usefixtures("in_this_process")
class TestLimits:
    def test_they_lie_above_the_whole_archive(self):
        for entry in catalogue.ARCHIVE.values():
            limits.check_shape(
                entry.channels, (entry.train + entry.test) * entry.length, entry.name
            )
            limits.check_bytes(entry.megabytes * 1e6, entry.name)

    @pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.zip"])
    def test_bytes_count_once_unpacked(self, read, monkeypatch, name):
        monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
        text = b"1,2\n" * 5_000
        with pytest.raises(CaloError, match="once unpacked"):
            read(
                {"t.csv": text, "t.csv.gz": gzip.compress(text), "t.zip": zipped({"t.csv": text})}[
                    name
                ],
                name,
            )

    @pytest.mark.parametrize("packer", [gzip, bz2, lzma])
    def test_packed_content_is_read_up_to_the_limit(self, read, monkeypatch, packer):
        monkeypatch.setattr(files, "_BLOCK", 100)
        values = np.random.default_rng(0).normal(size=(200, 2)).round(3)
        text = pd.DataFrame(values, columns=["a", "b"]).to_csv(index=False).encode()
        name = "t.csv" + {gzip: ".gz", bz2: ".bz2", lzma: ".xz"}[packer]
        monkeypatch.setattr(limits, "MAX_BYTES", len(text))
        np.testing.assert_array_equal(read(packer.compress(text), name).cases[0], values.T)
        monkeypatch.setattr(limits, "MAX_BYTES", len(text) - 1)
        with pytest.raises(CaloError, match="once unpacked"):
            read(packer.compress(text), name)

    def test_cells_and_channels(self, read, monkeypatch):
        with pytest.raises(CaloError, match="5,001 channels"):
            load(np.zeros((5_001, 3)))
        with pytest.raises(CaloError, match="channels, and the limit"):
            read([",".join(f"c{n}" for n in range(6000)), *["1," * 5999 + "1"] * 3])
        monkeypatch.setattr(limits, "MAX_CELLS", 50)
        with pytest.raises(CaloError, match="cells, and the limit"):
            read(CSV)


def test_an_array_that_is_only_claimed(read):
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with pytest.raises(CaloError, match=r"x\.npy is damaged"):
        read(written(lambda to: np.lib.format.write_array_header_1_0(to, claim)), "x.npy")


@pytest.mark.parametrize("name", ["t.zip", "t.csv.gz", "t.parquet", "t.npy", "t.xlsx"])
def test_files_cut_short(read, name):
    whole = {
        "t.zip": lambda: zipped({"t.csv": CSV}),
        "t.csv.gz": lambda: gzip.compress(CSV),
        "t.parquet": lambda: written(TABLE.to_parquet),
        "t.npy": lambda: written(lambda to: np.save(to, CASES)),
        "t.xlsx": lambda: written(TABLE.to_excel),
    }[name]()
    with pytest.raises(CaloError, match=f"{name} is damaged"):
        read(whole[: len(whole) // 2], name)


def test_names_that_are_not_there(tmp_path):
    with pytest.raises(CaloError, match=r"no file named gone\.csv"):
        load(tmp_path / "gone.csv")
    with pytest.raises(CaloError, match="Did you mean 'BasicMotions'"):
        load("basicmotions")


def test_only_the_worker_imports_the_readers(saved):
    code = "import sys, calo_core as calo; calo.load(sys.argv[1]); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, saved(CSV)]).split() == [b"False"]


def test_reading_imports_nothing_slow(saved):
    code = (
        "import sys, calo_core as calo; from calo_core.base.bounded import bounded;"
        "calo.load(sys.argv[1]); calo.load('BasicMotions');"
        "both = {*sys.modules, *bounded(lambda progress: list(sys.modules), '', 0)};"
        "print(*{'aeon', 'sklearn', 'scipy', 'torch', 'numba', 'h5py', 'edfio'} & both)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, saved(CSV)]).split() == []
