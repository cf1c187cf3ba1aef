"""Whether the migrations that a command applies are in order, which needs no database."""

from __future__ import annotations

import contextlib
import glob
import importlib
import os
import re
import sys
import traceback
from typing import Any

from . import command_lines, own_code, report, runtime
from .placeholder import WORD, Undecided, own


def check() -> None:
    command = command_lines.command
    if "django.core.management" in sys.modules and command_lines.is_named("migrate") and "makemigr" not in command:
        _of_django()
    if command_lines.serves_requests() and "django.db.models" in sys.modules and "makemigr" not in command:
        with contextlib.suppress(Exception, Undecided):
            _of_djangos_fields()
    if called := re.search(r"\balembic(?: (?:-c|--config) (\S+))? upgrade (heads?)\b", command):
        _of_alembics_command(called[1] or "alembic.ini", called[2])


def _of_django() -> None:
    """`migrate` makes no table for an application whose folder of migrations is there, and empty."""
    for each in importlib.import_module("django.apps").apps.get_app_configs():
        path = getattr(each.models_module, "__file__", "")
        listed = glob.glob(f"{glob.escape(each.path)}/migrations/*.py*")
        if path in own and len(listed) == 1 and any(model._meta.managed for model in each.get_models()):
            report.tell_of_a_file(
                path, f"LookupError: {each.label} has models, and no migration that makes their tables."
            )
    try:
        conflicts = importlib.import_module("django.db.migrations.loader").MigrationLoader(None).detect_conflicts()
    except Exception as error:
        if type(error).__name__ in ("NodeNotFoundError", "ModuleNotFoundError"):
            report.tell_of_a_file(sys.argv[0], runtime.said_by(error))
        return
    for label, names in conflicts.items():
        report.tell_of_a_file(
            sys.argv[0], f"LookupError: the migrations {' and '.join(names)} of {label} conflict. Merge them."
        )


def _of_djangos_fields() -> None:
    """Every query of a model fails if one of its fields has no column. Bare SQL in a migration may add any."""
    loader = importlib.import_module("django.db.migrations.loader").MigrationLoader(None)
    listed = loader.disk_migrations.values()
    with_sql = {each.app_label for each in listed if "RunSQL" in (type(one).__name__ for one in each.operations)}
    made = loader.project_state().models
    for model in importlib.import_module("django.apps").apps.get_models():
        about, state = model._meta, made.get((model._meta.app_label, model._meta.model_name))
        if state and about.managed and about.app_label not in with_sql and own_code.is_own_class(model):
            known = {*state.fields, *(each.db_column for each in state.fields.values())}
            declared = (each for each in about.local_concrete_fields if each.name != "_order")
            for field in (each for each in declared if not {each.name, each.column} & known):
                error = f"LookupError: no migration adds {about.label}.{field.name}. Run `manage.py makemigrations`."
                report.tell_of_a_file(own_code.file_of(model), error)


def _of_alembics_command(settings: str, target: str) -> None:
    if os.path.isfile(settings) and "ALEMBIC_CONFIG" not in os.environ:
        with contextlib.suppress(ImportError):
            if error := refusal_of_alembic(importlib.import_module("alembic.config").Config(settings), target):
                report.tell_of_a_file(settings, error)


def refusal_of_alembic(config: Any, target: str) -> str:
    try:
        heads = importlib.import_module("alembic.script").ScriptDirectory.from_config(config).get_heads()
    except Exception as error:
        is_of_a_revision = isinstance(error, KeyError) and "revision.py" in traceback.format_exc()[-500:]
        is_sure = is_of_a_revision or isinstance(error, ModuleNotFoundError) or "Path doesn't exist" in str(error)
        is_sure = is_sure and WORD not in str(error)
        return f"LookupError: alembic cannot read its revisions: {runtime.said_by(error)}" * is_sure
    is_unclear = not heads or (heads[1:] and target == "head")
    return f"LookupError: `alembic upgrade {target}` finds {len(heads)} heads. It needs one." * bool(is_unclear)
