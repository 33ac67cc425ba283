from hypothesis import given
from hypothesis import strategies as st

from calo_core import Knowledge
from calo_core.causal.facts import facts_of, forbidding, requiring, with_input, without

NAMES = list("abc")
FULL = Knowledge(
    forbidden=[("b", "a")],
    required=[("a", "b")],
    inputs=["a"],
    order=[["a"], ["b", "c"]],
    possible=[("a", "b")],
    when=[("month", 12, 2), ("c", "run"), ("b", 0.5, None)],
    transforms={"a": "log"},
)


def test_each_fact_has_words_and_can_be_taken_back_alone():
    facts = facts_of(FULL)
    assert [fact.sentence for fact in facts if fact.part == "when"] == [
        "Only the steps when the month is from December to February",
        "Only the steps when c is run",
        "Only the steps when b is at least 0.5",
    ]
    for fact in facts:
        assert facts_of(without(FULL, fact)) == [other for other in facts if other != fact]


@given(st.lists(st.tuples(st.sampled_from("fri"), st.permutations(range(3))), max_size=8))
def test_the_latest_statement_holds(clicks):
    knowledge = Knowledge(possible=[("a", "b")])
    for click, (source, target, _) in clicks:
        pair = NAMES[source], NAMES[target]
        if click == "i":
            knowledge = with_input(knowledge, pair[1])
        else:
            knowledge = (requiring if click == "r" else forbidding)(knowledge, pair)
        assert knowledge.allowed(NAMES)[source, target] == (click == "r")
        assert knowledge.assumed(NAMES)[source, target] == (click == "r")
