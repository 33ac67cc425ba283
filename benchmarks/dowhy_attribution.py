"""DoWhy's anomaly attribution on a case from `root_causes.py`, in an environment of its own."""

import json
import sys
import time
from pathlib import Path

import networkx as nx
import pandas as pd
from dowhy import gcm

case = json.loads(Path(sys.argv[1]).read_text())
incident, normal = pd.DataFrame(case["incident"]), pd.DataFrame(case["normal"])
gcm.config.disable_progress_bars()
gcm.config.set_default_n_jobs(1)  # so that this process's time is all of it

started = time.process_time()
model = gcm.InvertibleStructuralCausalModel(nx.DiGraph(map(tuple, case["links"])))
gcm.auto.assign_causal_mechanisms(model, normal)
gcm.fit(model, normal)
fitted = time.process_time()
shares = pd.DataFrame(gcm.attribute_anomalies(model, case["symptom"], incident))
print(
    f"DoWhy: {fitted - started:.1f} s to fit, {time.process_time() - fitted:.1f} s to attribute, "
    f"{shares.mean().idxmax()}"
)
