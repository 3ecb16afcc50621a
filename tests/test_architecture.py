"""Imports run one way, as docs/methods/architecture.md says."""

import ast
import graphlib
from pathlib import Path

import pytest

from pipeline import policies

ROOT = Path(__file__).parent.parent
SOURCES = [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("analysis/**/*.py")]
LAYERS = {
    "priors": 1,
    "gittins": 2,
    "policies": 3,
    "stays": 4,
    "simulation": 5,
    "exact": 5,
    "estimates": 5,
    "store": 6,
    "grid": 7,
    "clusters": 7,
    "sweeps": 8,
    "cli": 9,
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


def module_name(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def test_no_modules_import_one_another():
    """Imports inside a function, or for types alone, count too."""
    files = {module_name(file): file for file in SOURCES}

    def home(parts):
        return next(
            (name for end in range(len(parts), 0, -1) if (name := ".".join(parts[:end])) in files), ""
        )

    graph = {name: {home(parts) for parts in imports(file)} - {name} for name, file in files.items()}
    assert "pipeline.policies.step_function" in graph["pipeline.policies.clocks"]
    graphlib.TopologicalSorter(graph).prepare()


def test_tests_import_no_benchmark():
    importers = [
        file for file in ROOT.glob("tests/**/*.py") for name in imports(file) if name[0] == "benchmarks"
    ]
    assert {file.name for file in importers} == {"test_benchmarks.py"}


def test_no_code_asks_which_class_a_policy_is():
    classes = set(policies.__all__) - {"Policy"} | {
        "StationaryRun",
        "BoundaryPolicy",
        "RecallPolicy",
        "Tuned",
        "TunedBoundary",
    }
    for file in SOURCES:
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
