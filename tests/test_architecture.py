"""Imports run one way, as docs/methods/architecture.md says."""

import ast
import graphlib
from pathlib import Path

import pytest

from pipeline import policies

ROOT = Path(__file__).parent.parent
LAYERS = {
    "priors": 1,
    "gittins": 2,
    "policies": 3,
    "simulation": 4,
    "exact": 4,
    "estimates": 4,
    "store": 5,
    "grid": 6,
    "clusters": 6,
    "sweeps": 7,
    "cli": 8,
}
SWEEP_LIBRARIES = {"hydra", "omegaconf", "dask", "distributed", "dask_jobqueue", "zarr"}


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("part", sorted(ROOT.glob("pipeline/[a-z]*")), ids=lambda part: part.stem)
def test_pipeline_imports_only_downwards(part):
    layer = LAYERS.get(part.stem, 0)
    for file in part.rglob("*.py") if part.is_dir() else [part]:
        for package, *inside in imports(file):
            assert package != "analysis", file
            assert package not in SWEEP_LIBRARIES or layer >= LAYERS["store"], file
            if package == "pipeline" and inside[0] in LAYERS.keys() - {part.stem}:
                assert LAYERS[inside[0]] < layer, file


def test_no_modules_import_one_another():
    """Imports inside a function or for types alone only put off loading, and are not followed."""
    graph = {}
    for file in [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("analysis/**/*.py")]:
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        graph[name] = [node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ImportFrom)]
    for name, nodes in graph.items():
        found = ((node.module, f"{node.module}.{alias.name}") for node in nodes for alias in node.names)
        graph[name] = {inner if inner in graph else module for module, inner in found}
    graphlib.TopologicalSorter(graph).prepare()


def test_no_code_asks_which_class_a_policy_is():
    classes = set(policies.__all__) - {"Policy"} | {
        "StationaryRun",
        "BoundaryPolicy",
        "RecallPolicy",
        "Tuned",
    }
    for file in [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("analysis/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance":
                assert not classes & {getattr(part, "id", "") for part in ast.walk(node.args[1])}, file


def test_analysis_never_simulates():
    for file in ROOT.glob("analysis/**/*.py"):
        for name in imports(file):
            assert name[:2] not in (
                ["pipeline", "simulation"],
                ["pipeline", "simulate"],
                ["pipeline", "sweep"],
            ), file
