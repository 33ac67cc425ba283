"""The engine of CaLo Explorer. Names load on first use, so importing the package is instant."""

from importlib import import_module
from typing import Any

_HOMES = {
    "CaloError": "base.errors",
    "Dataset": "data.dataset",
    "load": "data.loading",
    "transfer_entropy": "entropy.transfer",
    "CausalGraph": "causal.graph",
    "Knowledge": "causal.knowledge",
    "discover": "causal.discovery",
    "fit_sat": "sat.views",
    "simulate_system": "data.simulator",
    "score_graph": "evaluate.truth",
    "read_truth": "evaluate.truth",
    "effects": "questions.effects.responses",
    "held_out_forecasts": "questions.effects.forecasts",
    "forecast": "questions.forecast.outlook",
    "impact": "questions.impact.changes",
    "variance_shares": "questions.effects.forecasts",
    "spectral_links": "questions.spectra.links",
    "compare_in_band": "questions.spectra.band_contrast",
    "link_evidence": "causal.evidence",
    "link_stability": "causal.stability",
    "same_step_pairs": "causal.same_step",
    "driver_ranking": "causal.drivers",
    "drivers_of": "causal.drivers",
    "root_causes": "questions.root_causes.causes",
    "self_check": "causal.self_check",
    "graphs_over_time": "causal.periods",
    "compare_classes": "causal.contrast",
    "compare_periods": "causal.contrast",
    "plot": "questions.plotting",
    "CaLoNetClassifier": "calonet.classifier",
    "CaLoNetRegressor": "calonet.regressor",
    "grad_cam": "explain.maps",
    "load_run": "runs.saved",
    "bench": "evaluate.bench.running",
    "cluster": "base.cluster",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = f"{__name__}.{_HOMES[name]}"
    if name == "load":
        import_module(f"{__name__}.base.bounded").start_early(f"{__name__}.data.sources")
    return getattr(import_module(home), name)


def __dir__() -> list[str]:
    return __all__
