"""How often `root_causes` ranks a true cause first, how often it cries wolf, and its speed.

--data is a folder of suites. Each has a causes.csv (incident, normal, symptom, and the causes
joined by |) and perhaps a links.csv with the known graph. An incident found normal is a miss.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import calo_core as calo
from calo_core.data.pieces import pieces
from calo_core.data.reactor import REACTOR
from tests.questions.root_causes import plants
from tests.questions.root_causes.plants import PLANT_FAULTS, SERVICE_FAULTS, Case, plant, services

SYSTEMS = {
    "Plant, 6 loops": (plant, PLANT_FAULTS, {}),
    "Services, 20": (services, SERVICE_FAULTS, {}),
    "Process line": (plants.process, plants.LINE_FAULTS, {}),
    "Two faults, on a line": (plants.process, plants.LINE_FAULTS, {"twice": True}),
    "Shop": (plants.shop, plants.SHOP_FAULTS, {}),
    "Plant, 11 loops with recycle": (plant, PLANT_FAULTS, {"loops": 11, "recycle": True}),
    "Services, 40, five rows": (services, SERVICE_FAULTS, {"count": 40, "length": 5, "start": 1}),
}


def outcomes(incident, normal, symptom, causes, links):
    """By way of ranking, the place of the first true cause."""
    rankings = {}
    for way in (None, "possible", "required"):
        knowledge = calo.Knowledge(**{way: links}) if way and links else None
        table = calo.root_causes(incident, normal, symptom=symptom, knowledge=knowledge).table()
        rankings[f"Graph as {way}" if way else "No graph"] = table["channel"].tolist()
    scores = ((incident - normal.mean()) / (normal.std() + 1e-9)) ** 2
    rankings["Mean squared z"] = scores.mean().sort_values(ascending=False).index.tolist()
    return {
        way: next((place for place, name in enumerate(names) if name in causes), np.inf)
        for way, names in rankings.items()
    }


def report(rows):
    places = pd.DataFrame(rows).set_index("suite")
    first, three = ((places < most).groupby("suite", sort=False).mean() for most in (1, 3))
    first.loc["Mean"], three.loc["Mean"] = first.mean(), three.mean()
    print((first.map("{:.2f} / ".format) + three.map("{:.2f}".format)).to_string())


def suites(folder):
    for suite in sorted(path.parent for path in folder.glob("*/causes.csv")):
        known, cases = suite / "links.csv", []
        links = pd.read_csv(known).to_numpy().tolist() if known.exists() else []
        for case in pd.read_csv(suite / "causes.csv").replace({np.nan: None}).itertuples():
            incident, normal = (pd.read_csv(suite / name) for name in (case.incident, case.normal))
            inside = [link for link in links if set(link) <= set(normal)]
            cases.append(
                Case(incident, normal, set(case.causes.split("|")), case.symptom, inside, 0)
            )
        yield suite.name, cases


def recorded(folder):
    rows = []
    for name, cases in suites(folder):
        for case in cases:
            found = outcomes(case.incident, case.normal, case.symptom, case.causes, case.links)
            rows.append({"suite": name, **found})
        listed, alarms = pd.read_csv(folder / name / "causes.csv").drop_duplicates("normal"), []
        for number, normal in listed["normal"].items():
            case = cases[number]
            for stretch, rest in held_out(calo.load(folder / name / normal), len(case.incident)):
                alarms.append(calo.root_causes(stretch, rest, symptom=case.symptom).cause)
        print(f"{name}: a cause for {sum(map(bool, alarms))} of {len(alarms)} normal stretches")
    report(rows)


def held_out(normal, length):
    """Each case against the others or, of one recording, 30 stretches as long as an incident."""
    cases, steps = range(len(normal.cases)), normal.cases[0].shape[1]
    if len(cases) > 1:
        for case in cases:
            yield normal.select(cases=[case]), normal.select(cases=[c for c in cases if c != case])
        return
    for start in np.linspace(3 * length, steps - 4 * length, 30).astype(int).tolist():
        rest = [(0, 0, start - 2 * length), (0, start + 3 * length, steps)]
        yield pieces(normal, [(0, start, start + length)]), pieces(normal, rest)


def simulated(name, seeds):
    make, faults, options = SYSTEMS[name]
    rows, alarms = [], []
    for number, fault in enumerate(faults):
        for seed in seeds:
            case = make(seed * len(faults) + number, fault, **options)
            found = outcomes(case.incident, case.normal, case.symptom, case.causes, case.links)
            rows.append({"suite": fault, **found})
    for seed in range(seeds[0], seeds[0] + 5 * len(seeds)):
        case = make(seed, None, **options)
        alarms.append(calo.root_causes(case.incident, case.normal, symptom=case.symptom).cause)
    print(f"\n{name}: a cause for {sum(map(bool, alarms))} of {len(alarms)} normal stretches")
    report(rows)


def seconds(*arguments, **keywords):
    started = time.process_time()
    found = calo.root_causes(*arguments, **keywords)
    found.table(), found.changed_links()
    return time.process_time() - started, found.cause


def speed(peer_python):
    seconds(REACTOR)
    print("Example, incident proposed: {:.2f} s, {}".format(*seconds(REACTOR)))
    case = services(0, count=50, normal=100_000, length=1_000)
    whole = pd.concat([case.normal, case.incident], ignore_index=True)
    print("50 x 100,000, two recordings: {:.1f} s, {}".format(*seconds(*case[:2])), case.causes)
    print("50 x 100,000, incident proposed: {:.1f} s, {}".format(*seconds(whole)))
    if not peer_python:
        return
    case = services(0, count=5, length=5, start=0)
    incident, normal = case.incident.bfill().ffill(), case.normal.dropna()
    ours = seconds(incident, normal, symptom=case.symptom, knowledge={"possible": case.links})
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        tables = {"incident": incident.to_dict("list"), "normal": normal.to_dict("list")}
        json.dump({**tables, "links": case.links, "symptom": case.symptom}, file)
        file.flush()
        script = Path(__file__).with_name("dowhy_attribution.py")
        print("5 services, five rows: {:.3f} s, {}".format(*ours), case.causes, flush=True)
        subprocess.run([peer_python, script, file.name], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--system", action="append", choices=SYSTEMS)
    parser.add_argument("--seeds", type=int, default=6, help="for each kind of fault")
    parser.add_argument("--first-seed", type=int, default=1_000)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--dowhy", metavar="PYTHON", help="an interpreter that has DoWhy")
    options = parser.parse_args()
    if options.data:
        recorded(options.data)
    if options.speed:
        speed(options.dowhy)
    for name in options.system or ([] if options.data or options.speed else SYSTEMS):
        simulated(name, range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
