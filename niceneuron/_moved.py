"""Module paths of earlier releases, which programs and pickles may still name."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

#: Each old path, with the modules that now hold what it held.
MOVED: dict[str, tuple[str, ...]] = {
    "niceneuron.softmax._noisy": ("niceneuron.softmax._formats",),
    "niceneuron.softmax.formula_parser": ("niceneuron.softmax._formula.parser",),
    "niceneuron.softmax.formula_terms": ("niceneuron.softmax._formula.terms",),
    "niceneuron.softmax.classifier": ("niceneuron._base.classifier",),
    "niceneuron.softmax.curvature": (
        "niceneuron.softmax._solver.curvature",
        "niceneuron._base.linalg",
    ),
    "niceneuron.softmax.design": (
        "niceneuron.softmax._formats",
        "niceneuron.softmax._solver.blocks",
    ),
    "niceneuron.softmax.elbo": ("niceneuron.softmax._solver.elbo",),
    "niceneuron.softmax.fitted": ("niceneuron.softmax.regression",),
    "niceneuron.softmax.inputs": (
        "niceneuron._base.checks",
        "niceneuron._base.targets",
    ),
    "niceneuron.softmax.limits": ("niceneuron._base.limits",),
    "niceneuron.softmax.posterior": (
        "niceneuron.softmax._formats",
        "niceneuron.softmax._gaussian",
    ),
    "niceneuron.softmax.start": ("niceneuron.softmax._solver.start",),
    "niceneuron.softmax.steps": ("niceneuron.softmax._solver.steps",),
    "niceneuron.softmax.tilt": ("niceneuron.softmax._tilt",),
    "niceneuron.softmax.vmp": ("niceneuron.softmax._solver.vmp",),
    "niceneuron.topics.inference": ("niceneuron.topics._inference",),
    "niceneuron.topics.learning": ("niceneuron.topics._learning",),
}


class MovedModules(MetaPathFinder, Loader):
    """Import an old path as a module with the names of its successors."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for home in reversed(MOVED[module.__name__]):
            names = vars(importlib.import_module(home))
            vars(module).update({k: v for k, v in names.items() if k[:2] != "__"})


def keep_old_paths() -> None:
    """Make the paths in ``MOVED`` importable."""
    sys.meta_path.append(MovedModules())
