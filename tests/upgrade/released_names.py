"""Collects the names that users' scripts and stored data depend on, without relying on any Python name.

`data/names.json` is this module's output on the released commit 2c42e0e:

    PYTHONPATH=DIRECTORY python tests/upgrade/released_names.py
"""

import ast
import dataclasses
import enum
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

import anyio
import mcp
import pydantic
import sqlalchemy
import typer

import orchestrator
from orchestrator.cli.app import build_app

PACKAGE_DIRECTORY = Path(orchestrator.__file__).parent


def collect_command_names():
    """Return the name of each command, and of each of its options."""
    root_command = typer.main.get_command(build_app([]))
    return {
        f"{command_name} {option}".strip()
        for command_name, command in {"": root_command, **root_command.commands}.items()
        for parameter in command.params
        for option in (parameter.opts if parameter.param_type_name == "option" else [""])
    } | set(root_command.commands)


def collect_setting_names():
    models = [class_object for class_object in _collect_classes() if issubclass(class_object, pydantic.BaseModel)]
    sections = [model for model in models if model.model_config.get("alias_generator") is str.upper]
    return {field_name.upper() for section in sections for field_name in section.model_fields} - {"WORKSPACE", "VALUES"}


def collect_column_names():
    tables = [value for value in _collect_module_values() if isinstance(value, sqlalchemy.Table)]
    return {f"{table.name}.{column.name}" for table in tables for column in table.columns}


def collect_mcp_names():
    """Return the names of MCP tools and their field paths, prompts and their arguments, and resources."""

    async def list_names(server_name, directory):
        arguments = ["-m", "orchestrator", "mcp", server_name]
        env = {"PATH": os.environ["PATH"], "HOME": directory, "PYTHONPATH": str(PACKAGE_DIRECTORY.parent)}
        parameters = mcp.StdioServerParameters(command=sys.executable, args=arguments, cwd=directory, env=env)
        async with mcp.Client(parameters) as client:
            names = set()
            for tool in (await client.list_tools()).tools:
                names.add(tool.name)
                for schema_kind, schema in (("arguments", tool.input_schema), ("result", tool.output_schema or {})):
                    names.update(_list_field_paths(schema, schema.get("$defs", {}), f"{tool.name} {schema_kind}"))
            for prompt in (await client.list_prompts()).prompts if client.server_capabilities.prompts else ():
                names.update([prompt.name, *(f"{prompt.name} {argument.name}" for argument in prompt.arguments)])
            for resource in (await client.list_resources()).resources if client.server_capabilities.resources else ():
                names.add(f"{resource.name} {resource.uri}")
            return {f"{server_name}: {name}" for name in names}

    with tempfile.TemporaryDirectory() as directory:
        return {name for server_name in ("sonar", "ide") for name in anyio.run(list_names, server_name, directory)}


def collect_doctor_parts():
    command = [sys.executable, "-m", "orchestrator", "doctor", "no-such-part"]
    with tempfile.TemporaryDirectory() as directory:
        stderr = subprocess.run(command, cwd=directory, capture_output=True, text=True).stderr
    return set(re.search(r"(?:\w+, )+\w+", stderr)[0].split(", "))


def collect_file_names():
    """Return the file names of the report templates, which name the reports, and of the test runner hooks."""
    files = [
        *(PACKAGE_DIRECTORY.parent / "reports_templates").glob("0*"),
        *(PACKAGE_DIRECTORY / "checks/suite/hooks").glob("*.*"),
    ]
    return {file.name for file in files}


def collect_records():
    """Return, by qualified class name, the field names in order, or the values of an enumeration."""
    records = {}
    for class_object in _collect_classes():
        qualified_name = f"{class_object.__module__}.{class_object.__qualname__}"
        if issubclass(class_object, pydantic.BaseModel):
            records[qualified_name] = list(class_object.model_fields)
        elif issubclass(class_object, enum.StrEnum):
            records[qualified_name] = [member.value for member in class_object]
        elif dataclasses.is_dataclass(class_object):
            records[qualified_name] = [field.name for field in dataclasses.fields(class_object)]
        elif hasattr(class_object, "_fields"):
            records[qualified_name] = list(class_object._fields)
    return records


def collect_string_literals():
    """Return the string literals of the package's Python source, including each constant part of an f-string."""
    trees = (ast.parse(file.read_bytes()) for file in PACKAGE_DIRECTORY.rglob("*.py"))
    constants = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def _list_field_paths(schema, definitions, path):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        remaining_definitions = {
            key: value for key, value in definitions.items() if key != name
        }  # a model may contain itself
        yield from _list_field_paths(definitions.get(name, {}), remaining_definitions, path)
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _list_field_paths(field, definitions, f"{path}.{name}")
    for nested_schema in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(nested_schema, dict):
            yield from _list_field_paths(nested_schema, definitions, path)


@cache
def _collect_module_values():
    module_names = [module.name for module in pkgutil.walk_packages([str(PACKAGE_DIRECTORY)], "orchestrator.")]
    modules = [import_module(module_name) for module_name in module_names if not module_name.endswith("__main__")]
    return [value for module in modules for value in list(vars(module).values())]


def _collect_classes():
    classes = filter(inspect.isclass, _collect_module_values())
    return {class_object for class_object in classes if class_object.__module__.startswith("orchestrator.")}


COLLECTORS = {
    "commands": collect_command_names,
    "settings": collect_setting_names,
    "columns": collect_column_names,
    "mcp": collect_mcp_names,
    "doctor parts": collect_doctor_parts,
    "files": collect_file_names,
}

if __name__ == "__main__":
    print(json.dumps({kind: sorted(collect()) for kind, collect in COLLECTORS.items()}, indent=0))
