"""A fitted classifier's tensors as safetensors, which hold numbers and can run no code."""

from dataclasses import asdict, fields, replace

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from calo_core.base.devices import choose_device
from calo_core.calonet.classifier import CaLoNetClassifier
from calo_core.calonet.inputs import Scaling
from calo_core.calonet.network import CaLoNet
from calo_core.evaluate.record import Record
from calo_core.evaluate.run import classifier_for


def weights_of(model: CaLoNetClassifier) -> bytes:
    tensors = {name: t.cpu().contiguous() for name, t in model.network_.state_dict().items()}
    for name, values in asdict(model.scaling_).items():
        tensors[f"scaling.{name}"] = torch.from_numpy(values)
    return safetensors.torch.save(tensors)


def restore(record: Record, weights: bytes, device: str) -> CaLoNetClassifier:
    """A ValueError if the weights are not those of the network that `record` describes."""
    design = record.design
    try:
        tensors = safetensors.torch.load(weights)
        scaling = [tensors.pop(f"scaling.{field.name}").numpy() for field in fields(Scaling)]
        # Built without memory first: the sizes are only believed once the file bears them out.
        with torch.device("meta"):
            network = CaLoNet(design)
        network.load_state_dict(tensors, assign=True)
    except (SafetensorError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError("its weights do not match its description") from error
    if any(part.shape != (design.n_channels, 1) for part in scaling):
        raise ValueError("its scaling does not match its channels")
    # All that can be told of a zip of format 1, which has no checksum.
    fitted = Scaling(*scaling)
    finite = all(tensor.isfinite().all() for tensor in tensors.values())
    if not (finite and (fitted.knee > 0).all() and (fitted.deviation > 0).all()):
        raise ValueError("its weights are damaged")

    model = classifier_for(replace(record.settings, device=device))
    model.network_ = network.float().to(choose_device(device).name).eval()
    model.scaling_ = fitted
    model.classes_, model.n_classes_ = np.array(record.classes), len(record.classes)
    model.recipe_, model.history_ = record.recipe, record.history
    model.path_shares_, model.notes_ = record.path_shares, record.notes
    model.is_fitted = True
    return model
