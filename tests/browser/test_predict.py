import pandas as pd
from playwright.sync_api import expect

import calo_core as calo
from calo_core.evaluate.record import Settings
from calo_core.runs.training import train_and_save
from tests.labelled import bumps, fleet


def test_ids_are_kept_and_an_empty_channel_gets_a_reason(open_tab, server, tmp_path, monkeypatch):
    monkeypatch.setenv("CALO_HOME", str(server.home))
    fleet(bumps()).to_csv(first := tmp_path / "fleet.csv", index=False)
    train_and_save(calo.load(first), Settings(epochs=2, device="cpu", folds=1), baseline=False)
    new = bumps(4, seed=1)
    new.cases[2][0] = float("nan")
    later = fleet(new, [9, 8, 18, 2])[["z", "y", "time", "x", "pump"]]
    later.to_csv(tmp_path / "new.csv", index=False)

    tab = open_tab("data").upload(first)
    expect(tab.headline).to_have_text("fleet")
    tab.switch_to("Train").page.get_by_role("tab", name="Predict").click()
    expect(tab.page.get_by_text("Predict new cases")).to_be_visible()
    tab.settle().upload(tmp_path / "new.csv")
    expect(tab.page.get_by_text("1 gets no class, “18”: It has no values of x.")).to_be_visible()
    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name="Download the predictions").click()
    table = pd.read_csv(download.value.path(), index_col="case", keep_default_na=False)
    assert table["predicted"].to_dict() == {9: "up", 8: "down", 18: "", 2: "down"}
