"""The keys of a project file are independent of Python names."""

import ast
import inspect
import pkgutil
from importlib import import_module

import pytest

import moe_studio
from moe_studio.common.records import Record
from moe_studio.project import format_1, format_2


def iter_subclasses(base_class):
    for subclass in base_class.__subclasses__():
        yield subclass
        yield from iter_subclasses(subclass)


def list_record_classes():
    """Import every module that can define a record, and return the package's record classes."""
    for module in pkgutil.walk_packages(moe_studio.__path__, "moe_studio."):
        source = module.module_finder.find_spec(module.name).loader.get_source(module.name)
        if "Record" in source:
            import_module(module.name)
    return [
        record_class
        for record_class in iter_subclasses(Record)
        if record_class.__module__.startswith("moe_studio.")
    ]


def test_every_record_field_has_explicit_unique_key():
    record_classes = list_record_classes()
    class_names = {record_class.__name__ for record_class in record_classes}
    assert {"ProjectRecord", "BiasStudyRecord", "NetworkRecord"} <= class_names
    for record_class in record_classes:
        keys_by_field = {name: field.alias for name, field in record_class.model_fields.items()}
        assert None not in keys_by_field.values(), (record_class, keys_by_field)
        assert len(set(keys_by_field.values())) == len(keys_by_field), (record_class, keys_by_field)


@pytest.mark.parametrize("migration_module", [format_1, format_2])
def test_migration_does_not_import_current_classes(migration_module):
    tree = ast.parse(inspect.getsource(migration_module))
    module_names = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name for name in module_names if name.startswith("moe_studio")} <= {
        "moe_studio.common.arrays",
        "moe_studio.common.records",
        "moe_studio.common.tasks",
        "moe_studio.project.archive",
    }
