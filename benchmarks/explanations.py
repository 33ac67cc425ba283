"""Do the maps point at the evidence, and how fast?

python -m benchmarks.explanations planted
python -m benchmarks.explanations numbers
python -m benchmarks.explanations links
python -m benchmarks.explanations deletion --data FOLDER_OF_UEA_SETS
python -m benchmarks.explanations redraw --data FOLDER_OF_UEA_SETS
"""

import argparse
import os
import shutil
import tempfile
import time
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import calo_core as calo
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test
from calo_core.explain.grounds import grounds
from calo_core.explain.maps import explain
from calo_core.explain.trust import channel_means, deletion_curve, randomisation_check
from calo_core.runs.saved import save_run
from tests import coupled
from tests.explain.planted import erased, measured, planted

SETS = ("BasicMotions", "NATOPS", "RacketSports", "Handwriting")
SYSTEMS = {
    "bump, wave, ramp": {},
    "bump or dip": {"shapes": ("bump", "dip"), "length": 150, "width": 10, "noise": 0.6},
    "box or triangle": {"shapes": ("box", "triangle"), "length": 200, "width": 24},
    "spike of 3 steps": {"shapes": ("box", "dip"), "length": 256, "width": 3},
    "40 steps": {"shapes": ("box", "zigzag", "ramp"), "length": 40, "width": 6, "channels": 4},
    "1,000 steps": {"shapes": ("wave", "chirp", "bump"), "length": 1000, "width": 30},
    "20 channels": {"shapes": ("wave", "buzz", "box"), "width": 24, "channels": 20},
    "one shape, three channels": {"shapes": ("wave",) * 3, "homes": (1, 2, 3), "noise": 0.7},
    "unequal lengths, 5% missing": {"length": 240, "width": 24, "ragged": True, "missing": 0.05},
    "drifting noise": {"shapes": ("wave", "buzz"), "width": 25, "memory": 0.97, "noise": 1.5},
    "a level for each case": {"offsets": 4.0},
    "noise as loud as the pattern": {"length": 128, "noise": 1.3},
    "bump, wave or nothing": {"shapes": ("bump", "wave", "none")},
    "buzz or nothing": {"shapes": ("buzz", "none"), "width": 25},
}
NUMBERS = {
    "a bump's height": {},
    "a dip's depth": {"shape": "dip"},
    "a height of either sign": {"sizes": (-2, 2)},
    "a wave's amplitude": {"shape": "wave"},
    "a buzz's amplitude": {"shape": "buzz", "width": 25},
    "a box's width": {"shape": "box", "by": "width", "width": 30},
    "a spike of 3 steps": {"shape": "box", "length": 256, "width": 3},
    "1,000 steps": {"length": 1000, "width": 30},
    "20 channels": {"channels": 20},
    "unequal lengths, 5% missing": {"length": 240, "width": 24, "ragged": True, "missing": 0.05},
    "drifting noise": {"shape": "wave", "width": 25, "memory": 0.97, "noise": 1.0},
}
LEADS = {
    "sines": {"period": 50, "lag": 10, "length": 200},
    "quick sines": {"period": 20, "lag": 7},
    "smooth": {},
    "smooth, upside down": {"sign": -1},
    "smooth, a third of the case": {"lag": 40},
}
REDRAW = """async (button) => {
    const heading = ".st-key-figure-comparison .annotation";
    const figure = () => document.querySelector(heading)?.textContent;
    const [before, started] = [figure(), performance.now()];
    button.click();
    do await new Promise(requestAnimationFrame); while (!figure() || figure() === before);
    await new Promise(requestAnimationFrame);
    return (performance.now() - started) / 1000;
}"""


def localisation(options):
    for name in options.only or SYSTEMS:
        train = planted(120, options.seed, **SYSTEMS[name])
        test = planted(120, options.seed + 1, **SYSTEMS[name])
        model = calo.CaLoNetClassifier(random_state=0).fit(train.cases, train.labels)
        maps = explain(model, test.cases)
        predicted, shaped = model.classes_[maps.targets], test.labels != "none"
        after = explain(model, erased(test.cases, maps.values, train.cases), predicted)
        lowered = pd.Series(after.margins < maps.margins).groupby(predicted).mean()
        absent = pd.Series([one.absent for one in grounds(model, test.cases, maps)])
        sizes = [np.abs(one) for one in maps.values]
        published = calo.grad_cam(model, test.cases, original=True)
        yield {
            "system": name,
            "accuracy": np.mean(predicted == test.labels),
            "peak in place": test.hits(maps.values)[shaped].mean(),
            "of either sign": test.hits(sizes)[shaped].mean(),
            "as published": test.hits(published)[shaped].mean(),
            "decoy's share": sum(one[0].sum() for one in sizes) / sum(map(np.sum, sizes)),
            "constant channel's": sum(one[-1].sum() for one in sizes),
            "erasing lowers, worst class": lowered.min(),
            "by absence": absent.groupby(predicted).mean().round(2).loc[lambda s: s > 0].to_dict(),
        }


def numbers(options):
    for name in options.only or NUMBERS:
        train, test = (measured(120, options.seed + k, **NUMBERS[name]) for k in (0, 1))
        model = calo.CaLoNetRegressor(random_state=0).fit(train.cases, train.labels)
        maps = explain(model, test.cases)
        named = [one.stretch for one in grounds(model, test.cases, maps)]
        right = [
            one.row == row and one.start < stop and start < one.stop
            for one, (row, start, stop) in zip(named, test.places, strict=True)
            if one
        ]
        yield {
            "system": name,
            "relative error": np.std(maps.predictions - test.labels) / test.labels.std(),
            "peak in place": test.hits(np.abs(one) for one in maps.values).mean(),
            "a place is named": len(right) / len(named),
            "rightly": np.mean(right),
        }


def links(options):
    systems = {name: partial(coupled.coupled, **system) for name, system in coupled.SYSTEMS.items()}
    systems["12 steps of 60"] = partial(
        coupled.coupled, links=[(0, 1, 12), (1, 0, 12)], length=60, form=lambda x: 2 * x
    )
    systems |= {name: partial(coupled.led, **system) for name, system in LEADS.items()}
    for name in options.only or systems:
        train, test = (systems[name](100, options.seed + k) for k in (0, 1))
        model = calo.CaLoNetClassifier(random_state=0).fit(train.cases, train.labels)
        blind = calo.CaLoNetClassifier(random_state=0, ablation="no-graph")
        maps = explain(model, test.cases)
        first = np.array([astuple(one[0])[:3] if one else (0, 0, 0) for one in maps.links])
        named = [one.link for one in grounds(model, test.cases, maps)]
        named = np.array([astuple(link)[:3] if link else (0, 0, 0) for link in named])
        after = explain(
            model, erased(test.cases, maps.values, train.cases), model.classes_[maps.targets]
        )
        top_rows = np.sort(np.argsort(-np.sum(maps.values, 2))[:, :2])
        yield {
            "system": name,
            "accuracy": np.mean(model.classes_[maps.targets] == test.labels),
            "no-graph": blind.fit(train.cases, train.labels).score(test.cases, test.labels),
            "link first": (first == test.links)[:, :2].all(1).mean(),
            "with its lag": (first == test.links).all(1).mean(),
            "headline": (named == test.links).all(1).mean(),
            "both rows hottest": (top_rows == np.sort(test.links[:, :2])).all(1).mean(),
            "erasing lowers": np.mean(after.margins < maps.margins),
        }


def faithfulness(options):
    for name in options.only or SETS:
        data = calo.load(options.data / name)
        run = train_and_test(data, Settings(preset=options.preset))
        test = np.random.default_rng(options.seed).permutation(run.results.test)[: options.cases]
        cases = [data.cases[index] for index in test]
        fills = {
            "training mean": channel_means([data.cases[index] for index in run.results.train]),
            "case's mean": np.array([channel_means([case]) for case in cases]),
        }
        for method, repeats in {"grad-cam": 5, "original": 5, "occlusion": 1}.items():
            explain(run.model, cases[:1], method=method)
            task = partial(explain, run.model, cases, method=method)
            times, (maps, *_) = zip(*(timed(task) for _ in range(repeats)), strict=True)
            seconds = np.median(times)
            row = {"set": name, "method": method, "ms a case": 1000 * seconds / len(cases)}
            for fill, levels in fills.items():
                by_map, at_random = deletion_curve(
                    run.model, cases, maps, fill=levels, shares=[]
                ).drops
                row |= {f"drop, {fill}": by_map, f"random, {fill}": at_random}
            if method == "grad-cam":
                row["r² with random weights"] = randomisation_check(
                    run.model, cases, maps
                ).likeness.mean()
            yield row


def timed(task):
    """Processor time on one thread, which other work on the machine hardly disturbs."""
    with threadpool_limits(1):
        started = time.process_time()
        result = task()
        return time.process_time() - started, result


def redraw(options):
    """From a click on "One per class" to the frame that shows new cases. No map is cached."""
    from playwright.sync_api import sync_playwright

    from tests.browser.driver import Server, Tab

    with tempfile.TemporaryDirectory() as home, Server(home) as server, sync_playwright() as play:
        os.environ["CALO_HOME"] = home
        browser = play.chromium.launch(executable_path=shutil.which("chromium"))
        for name in options.only or SETS:
            files = sorted((options.data / name).glob("*.ts"))
            save_run(train_and_test(calo.load(files)))
            tab = Tab(browser, server.address).go("data").upload(*files)
            tab.page.get_by_text(name).first.wait_for()
            tab.settle().switch_to("Explain")
            tab.page.locator(".st-key-figure-local .annotation").first.wait_for()
            button = tab.page.locator(".st-key-pick-per-class button:visible")
            button.click()
            seconds = [tab.settle() and button.evaluate(REDRAW) for _ in range(8)]
            yield {"set": name, "median s": np.median(seconds), "worst s": max(seconds)}
            tab.page.context.close()


if __name__ == "__main__":
    parts = {"planted": localisation, "numbers": numbers, "links": links}
    parts |= {"deletion": faithfulness, "redraw": redraw}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, help="A folder with a folder for each UEA set.")
    parser.add_argument("--only", nargs="+", help="These systems or sets alone.")
    parser.add_argument("--cases", type=int, default=60, help="The most test cases of a set.")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seed", type=int, default=10)
    given = parser.parse_args()
    if given.part in ("deletion", "redraw") and given.data is None:
        parser.error(f"{given.part} needs --data")
    print(pd.DataFrame(parts[given.part](given)).round(3).to_string(index=False))
