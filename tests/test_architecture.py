"""Imports run one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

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


def test_analysis_never_simulates():
    for file in ROOT.glob("analysis/**/*.py"):
        for name in imports(file):
            assert name[:2] not in (
                ["pipeline", "simulation"],
                ["pipeline", "simulate"],
                ["pipeline", "sweep"],
            ), file
