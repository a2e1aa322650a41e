"""Rules of the source that no linter checks."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import pytest

from dvw_tests import REPOSITORY


@pytest.fixture(scope="module")
def modules():
    return {
        ".".join(file.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
            file.read_bytes()
        )
        for file in (REPOSITORY / "dvw_assets").rglob("*.py")
    }


def imported_by(tree, modules):
    """Also inside functions and under TYPE_CHECKING."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in modules)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would be missed in a stage's code version"
            if node.module in modules:
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in modules else node.module for name in inner)


def test_no_files_import_each_other(modules):
    imports = {name: set(imported_by(tree, modules)) for name, tree in modules.items()}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


def test_no_two_classes_or_public_constants_share_a_name(modules):
    homes = defaultdict(set)
    for module, tree in modules.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].add(module)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                names = (
                    each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)
                )
                for name in names:
                    if name[0].isupper():
                        homes[name].add(module)
    shared = [f"{name}: {', '.join(sorted(places))}" for name, places in homes.items() if len(places) > 1]
    assert not shared, "\n".join(shared)


def test_one_file_uses_dagsters_internals(modules):
    users = [name for name, tree in modules.items() if "dagster._" in ast.unparse(tree)]
    assert users == ["dvw_assets.assets.internals"]
