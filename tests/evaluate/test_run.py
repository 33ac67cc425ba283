from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset, Step
from calo_core.evaluate.ablations import graph_verdict
from calo_core.evaluate.classification import score_classifier
from calo_core.evaluate.preparing import doubts_about
from calo_core.evaluate.published import published_accuracies
from calo_core.evaluate.record import MAJORITY, Settings
from calo_core.evaluate.run import train_and_test
from calo_core.evaluate.scores import Contest, Scores
from calo_core.runs.saved_weights import weights_of
from tests.labelled import CHANNELS, bumps

QUICK = Settings(epochs=2, device="cpu", folds=1)


@pytest.fixture(scope="module")
def run():
    return train_and_test(replace(bumps(), step=Step(10, "ms")), QUICK)


def test_nothing_about_the_test_cases_reaches_the_weights():
    data = replace(bumps(), splits=np.repeat(["train", "test"], 20))
    labels, cases = data.labels.copy(), data.cases[:20] + [9 * c for c in data.cases[20:]]
    labels[20:] = np.random.default_rng(0).permutation([*labels[20:39], "new"])
    first, second = (
        train_and_test(one, QUICK) for one in (data, replace(data, labels=labels, cases=cases))
    )
    assert weights_of(first) == weights_of(second)
    assert first.results.scores.accuracy > 0.9
    assert "No training case has the class new" in second.record.notes[0]


def test_random_labels_score_by_chance():
    data = bumps(300)
    data = replace(data, labels=np.random.default_rng(0).permutation(data.labels))
    record = train_and_test(data, replace(QUICK, test_share=0.7)).record
    low, high = record.results.scores.interval
    assert low < 0.5 < high
    assert "not clearly above" in record.summary()[1]


def test_an_offset_per_subject_is_no_skill():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    cases = rng.normal(size=(400, 3, 12)) + 10 * rng.normal(size=(40, 3, 1))[subjects]
    data = Dataset(list(cases), CHANNELS, subjects % 2, subjects=subjects)
    settings = replace(QUICK, test_share=0.5)
    honest = train_and_test(data, settings).results
    assert not set(subjects[honest.train]) & set(subjects[honest.test])
    assert 0.3 < honest.scores.accuracy < 0.7
    assert train_and_test(replace(data, subjects=None), settings).results.scores.accuracy > 0.75


def test_a_labelled_stream_is_cut_into_windows_and_so_is_new_data():
    labels = np.tile(np.repeat(["calm", "wild"], 40), 6)
    values = np.random.default_rng(0).normal(size=(3, 480)) * np.where(labels == "wild", 5, 1)
    run = train_and_test(Dataset([values], CHANNELS, row_labels=[labels]), QUICK)
    assert run.record.source.preparation == {"window": 20, "stride": 10}
    assert run.results.independent_share == pytest.approx(7 / 12)  # Two runs of six.
    predicted = run.predict(Dataset([values[:, :80]], CHANNELS))["predicted"].tolist()
    assert predicted[:3] + predicted[4:] == ["calm"] * 3 + ["wild"] * 3


def test_channels_are_matched_by_name_and_an_absent_one_is_named(run):
    new = bumps(6, seed=1)
    expected = run.predict(new)
    assert expected["predicted"].tolist() == new.labels.tolist()
    assert run.predict(new.select(channels=["z", "x", "y"])).equals(expected)
    with pytest.raises(CaloError, match="lacks the channel 'y'"):
        run.predict(new.select(channels=["z", "x"]))


def test_another_sampling_rate_is_refused(run):
    with pytest.raises(CaloError, match=r"every 1 s, but this run .* every 10 ms"):
        run.predict(replace(bumps(), step=Step(1, "s")))


@pytest.mark.parametrize(
    "labels",
    [["a", "b", ""], ["a", "b", None], [0, 1, np.nan], [0.5, 1.5, np.nan], [b"a", b"b", b""]],
)
def test_cases_without_a_label_are_left_out(labels):
    labels = np.array(labels)[[0, 1] * 8 + [2] * 4]
    record = train_and_test(replace(bumps(20), labels=labels), QUICK).record
    assert sorted(record.results.train + record.results.test) == list(range(16))
    assert len(record.classes) == 2 and record.results.scores.accuracy > 0.7
    assert "4 cases" in record.notes[0]


def test_no_lag_of_a_graph_crosses_a_gap(run):
    data = replace(bumps(1), breaks=[np.array([10])], skipped=[np.array([10**6])])
    before, gap = np.split(run.prepare(data).cases[0][:, :11], [10], axis=1)
    assert np.array_equal(before, data.cases[0][:, :10]) and np.isnan(gap).all()


def test_cases_of_another_kind_are_doubted(run):
    assert doubts_about(bumps(4, length=30), run.record) == []
    other = replace(bumps(4, length=90), labels=np.array(["up", "left"] * 2))
    length, labels = doubts_about(other, run.record)
    assert "24 steps" in length and "4 cases of about 90" in length and ": left." in labels


def test_the_majority_is_the_best_constant_answer_and_missed_classes_are_named():
    labels = np.array(["a", "b"] * 6 + ["b", "b", "b", "c"])
    data = replace(bumps(16), labels=labels, splits=np.repeat(["train", "test"], [12, 4]))
    record = train_and_test(data, replace(QUICK, preset="paper")).record
    assert record.results.scores_of(MAJORITY).accuracy == 0.75
    finding, detail = record.summary()
    assert "paper preset" in finding and "“c” is recognised" in detail


def test_one_class_is_explained():
    with pytest.raises(CaloError, match="at least two classes"):
        train_and_test(replace(bumps(), labels=np.full(40, "same")), QUICK)


def test_scores_agree_with_scipy_and_scikit_learn():
    truth, predicted = np.random.default_rng(0).choice(["2", "10", "b"], (2, 50)).tolist()
    scores = Scores.of(truth, predicted)
    assert scores.classes == ["2", "10", "b"]
    right = binomtest(sum(np.array(truth) == predicted), 50)
    assert scores.interval == pytest.approx(right.proportion_ci(method="wilson"))
    expected = precision_recall_fscore_support(truth, predicted, labels=scores.classes)
    table = scores.per_class()[["precision", "recall", "f1", "cases"]]
    assert pytest.approx(np.array(expected)) == table.to_numpy().T
    contest = Contest.of(["a"] * 12, list("aaaaaaaaaabb"), list("bbbbbbbbbaab"))
    assert (contest.wins, contest.losses) == (9, 1)
    assert contest.p_value == pytest.approx(binomtest(9, 10).pvalue)


def test_the_verdict_needs_more_than_a_case_or_two(run):
    def verdict(mistakes):
        rival = ["wrong"] * mistakes + run.results.predicted[mistakes:]
        rivals = {"no-graph": rival, "shuffled-graph": rival}
        return graph_verdict(replace(run.record, results=replace(run.results, rivals=rivals)))[0]

    assert "no clear difference" in verdict(2)
    assert verdict(9) == "The graph helps here"


def test_published_figures_appear_only_beside_the_archives_own_split(run):
    assert published_accuracies("Libras", 180, 180, 2)["CaLoNet, as published"] == 0.85
    assert published_accuracies("Libras", 100, 180, 2) == {}
    assert run.record.comparison()["method"].tolist() == ["This run", MAJORITY]


def test_a_benchmark_cell_scores_a_method_or_says_why_it_cannot():
    data = bumps(16, lengths=(20, 30))
    assert score_classifier(data, "causal-only", device="cpu").accuracy == 1
    with pytest.raises(CaloError, match="one length"):
        score_classifier(data, "multirocket-hydra")
