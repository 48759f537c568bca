"""Models on disk: a JSON description and plain arrays, so that loading one runs no code."""

from importlib.resources import files
from typing import Any

from grbray import storage
from grbray.errors import GrbrayError
from grbray.networks.architecture import COMPACT, PAPER, Architecture
from grbray.networks.model import Model
from grbray.settings import read_settings, validated
from grbray.stages.records import read_arrays, read_record, write_arrays, write_record

SHIPPED = str(files("grbray") / "data" / "model")
DESCRIPTION, WEIGHTS = "model.json", "weights.npz"
ARCHITECTURE_FILE = "architecture.yaml"

_loaded: dict[tuple[str, tuple[float, float]], Model] = {}


def save_model(model: Model, folder: str, **details: Any) -> None:
    write_arrays(storage.join(folder, WEIGHTS), model.weights)
    description = {"digest": model.digest, "architecture": model.architecture.model_dump()}
    write_record(
        storage.join(folder, DESCRIPTION), {**description, "density_range": model.density_range, **details}
    )


def load_model(folder: storage.Location | None = None) -> Model:
    """The model in `folder`, or the shipped one. A model that is loaded again keeps its compiled network."""
    folder = SHIPPED if folder is None else folder
    description = read_record(storage.join(folder, DESCRIPTION))
    architecture = validated(Architecture, description.get("architecture"), f"the model in {folder}")
    low, high = description["density_range"]
    model = Model(architecture, read_arrays(storage.join(folder, WEIGHTS)), (low, high))
    if model.digest != description.get("digest"):
        raise GrbrayError(f"the weights in {folder} are not those that its {DESCRIPTION} describes")
    if [array.shape for array in model.weights] != architecture.weight_shapes:
        raise GrbrayError(f"the weights in {folder} do not have the shapes of its architecture")
    return _loaded.setdefault((model.digest, model.density_range), model)


def find_architecture(name: storage.Location | Architecture) -> Architecture:
    """`paper`, `compact` (the shipped model's), a YAML file, or the folder of a sweep."""
    if isinstance(name, Architecture):
        return name
    if name in ("paper", "compact"):
        return PAPER if name == "paper" else COMPACT
    location = storage.join(name, ARCHITECTURE_FILE) if storage.is_folder(name) else name
    if not storage.exists(location):
        raise GrbrayError(f"the architecture must be paper, compact or a file, and {location} does not exist")
    return read_settings(Architecture, location)
