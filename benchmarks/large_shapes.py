"""Peak memory and CPU time of a one-epoch fit on random data of the CaLoNet paper's largest shapes.

Each fit has a process of its own. Its peak includes Python, torch, the data and the graphs.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import calo_core as calo

SHAPES = {
    "PEMS-SF": (267, 963, 144, 7),
    "FaceDetection": (5890, 144, 62, 2),
    "MotorImagery": (278, 64, 3000, 2),
    "short": (200, 6, 100, 2),
    "short, and one of 10,000 steps": (200, 6, 100, 2),
}


def one_epoch(name, preset):
    *shape, n_classes = SHAPES[name]
    X = np.random.default_rng(0).normal(size=shape)
    if name.endswith("steps"):
        X = [np.tile(X[0], 100), *X[1:]]
    model = calo.CaLoNetClassifier(preset, "cpu", random_state=0, epochs=1)
    started = time.process_time()
    model.fit(X, np.arange(len(X)) % n_classes)
    seconds = time.process_time() - started
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--presets", nargs="+", default=["default", "paper"])
    options = parser.parse_args()
    print("| Shape | Preset | Peak memory | CPU time |\n|---|---|---|---|")
    for name in options.shapes:
        for preset in options.presets:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peak, seconds = pool.submit(one_epoch, name, preset).result()
            shape = f"{name}, " + " × ".join(f"{size:,}" for size in SHAPES[name][:3])
            print(f"| {shape} | {preset} | {peak:.1f} GB | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
