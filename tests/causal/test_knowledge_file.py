import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import calo_core as calo
from calo_core.base.errors import CaloError
from tests.planted import planted_csv

NAMES = ["=SUM(A1)", "'-x", "01", 'µ, "b"', "a;b", "two\nlines", "NA"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations(NAMES), st.floats(-1e9, 1e9), st.sampled_from([None, 0, 1]))
def test_a_saved_file_reads_back_the_same(tmp_path, names, low, possible):
    a, b, c, d, e, f, g = names
    knowledge = calo.Knowledge(
        forbidden=[(b, a)],
        required=[] if possible == 0 else [(a, b)],
        inputs=[c],
        order=[[d, e], [f]],
        possible=None if possible is None else [(a, b)][:possible],
        when=[("month", 12, 2), (g, "1"), (d, low, None), (e, None, -low)],
        transforms={f: "log", g: "change"},
    )
    content = knowledge.to_csv(tmp_path / "k.csv")
    assert calo.Knowledge.read(tmp_path / "k.csv") == knowledge
    assert b",=SUM" not in content


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("cause,effect\nrain,flow\nflow,flow\n", "utf-8"),
        ("Rain\tFLOW\r\n", "utf-16"),
        ("Fact;Channel;Target\r\nPossible;rain;flow\r\n;;\r\n", "cp1252"),
        (",rain,flow\nrain,0,1\nflow,0,0\n", "utf-8-sig"),
    ],
)
def test_a_list_of_links_says_which_are_possible(tmp_path, text, encoding):
    (tmp_path / "k.csv").write_bytes(text.encode(encoding))
    knowledge = calo.Knowledge.read(tmp_path / "k.csv", ["rain", "flow"])
    assert knowledge == calo.Knowledge(possible=[("rain", "flow")])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("fact,channel,target\nforbiden,a,b", "Did you mean 'forbidden'"),
        (
            "fact,channel,target\ninput,a,\nrequired,a,",
            "Row 3 of k.csv, required, lacks its target",
        ),
        ("fact,channel,value\nwhen,a,high", "'high' where a number should be"),
        ("fact,channel,target\nrequired,a,b\ninput,b", "both required and ruled out"),
        ("source,target", "lists no link"),
        ("", "is empty"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, problem):
    (tmp_path / "k.csv").write_text(text)
    with pytest.raises(CaloError, match=problem):
        calo.Knowledge.read(tmp_path / "k.csv")


def test_discover_takes_the_path(tmp_path):
    calo.Knowledge(inputs=["flow"]).to_csv(tmp_path / "k.csv")
    graph = calo.discover(planted_csv(tmp_path), knowledge=tmp_path / "k.csv")
    assert "flow" not in {*graph.edges().target} and "flow" in {*graph.edges().source}
    assert graph.settings["knowledge"] == {"inputs": ["flow"]}
