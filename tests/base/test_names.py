from hypothesis import given
from hypothesis import strategies as st

from calo_core.base.names import short_names

ROOMS = [
    f"North wing / Level 3 / Room {room} / {sensor}"
    for room, sensor in [(311, "Temperature"), (312, "Temperature"), (311, "Heating valve")]
]


def test_the_part_that_differs_is_kept():
    assert short_names(ROOMS, 24) == [
        "…Room 311 / Temperature",
        "…Room 312 / Temperature",
        "…311 / Heating valve",
    ]
    assert short_names([*ROOMS, "Wind"], 24)[::3] == ["North…311 / Temperature", "Wind"]


def test_names_without_words_keep_the_letters_that_differ():
    labels = short_names([f"{'x' * 30}{letter}{'y' * 30}" for letter in "ab"], 12)
    assert "a" in labels[0] and "b" in labels[1]


def test_names_that_differ_at_an_end_keep_both_ends():
    names = [f"{side} pump station discharge pressure" for side in ("North", "South")]
    assert short_names(names, 20) == ["North pump… pressure", "South pump… pressure"]


@given(
    st.lists(st.lists(st.sampled_from(["Room ", "1", "12", "_", "a", "Temperature / "]))),
    st.integers(8, 30),
)
def test_different_names_get_different_labels_that_fit(pieces, longest):
    names = ["".join(name) for name in pieces]
    labels = short_names(names, longest)
    assert len(set(labels)) == len(set(names)) == len(set(zip(names, labels, strict=True)))
    for name, label in zip(names, labels, strict=True):
        assert len(label) <= longest and (label == name or len(name) > longest)
