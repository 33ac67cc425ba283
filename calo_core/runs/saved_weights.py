"""A fitted network's tensors as safetensors, which hold numbers and can run no code."""

from dataclasses import asdict, fields

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from calo_core.base.devices import holding
from calo_core.calonet.inputs import Scaling
from calo_core.calonet.migration import upgraded
from calo_core.calonet.network import MAKE_ROOM, CaLoNet
from calo_core.calonet.predictor import Predictor
from calo_core.evaluate.familiar import Familiar
from calo_core.evaluate.record import Record
from calo_core.evaluate.run import Run, device_for


def weights_of(run: Run) -> bytes:
    tensors = run.predictor.network_.weights()
    for prefix, part in (("scaling", run.predictor.scaling_), ("familiar", run.familiar)):
        for name, values in (asdict(part) if part else {}).items():
            tensors[f"{prefix}.{name}"] = torch.from_numpy(values).contiguous()
    return safetensors.torch.save(tensors)


def restore(record: Record, weights: bytes, device: str | None) -> Run:
    """A ValueError if the weights are not those of the network that `record` describes."""
    design = record.design
    try:
        with holding("cpu", MAKE_ROOM):
            tensors = safetensors.torch.load(weights)
        scaling = [tensors.pop(f"scaling.{field.name}").numpy() for field in fields(Scaling)]
        names = [f"familiar.{field.name}" for field in fields(Familiar)]
        kept = [tensors.pop(name).numpy() for name in names if name in tensors]
        familiar = Familiar(*kept) if kept else None
        network = CaLoNet.of(design, upgraded(tensors, design))
    except (SafetensorError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError("its weights do not match its description") from error
    per_channel = [*scaling, *([familiar.weights[:, :1]] if familiar else [])]
    if any(part.shape != (design.n_channels, 1) for part in per_channel):
        raise ValueError("its scaling does not match its channels")
    # All that can be told of a zip of format 1, which has no checksum.
    fitted = Scaling(*scaling)
    finite = all(tensor.isfinite().all() for tensor in tensors.values())
    if not (finite and (fitted.knee > 0).all() and (fitted.deviation > 0).all()):
        raise ValueError("its weights are damaged")

    model = Predictor()
    with holding(device_for(record, device), MAKE_ROOM) as held:
        model.network_ = network.to(held)
    model.scaling_, model.task_, model.classes_ = fitted, record.task, np.array(record.classes)
    model.threshold = record.settings.threshold
    return Run(model, record, familiar)
