"""The fork server imports this module, so that each forked `sonar` command starts with imports and templates loaded."""

import gc
from importlib import import_module

from orchestrator.cli.app import COMMANDS
from orchestrator.reports import rendering

_LIBRARIES = ("alembic.command", "sqlalchemy.dialects.sqlite", "psutil", "httpx")

for module in (*_LIBRARIES, *(f"orchestrator.cli.{name}" for names in COMMANDS.values() for name in names)):
    import_module(module)
for template in rendering._get_environment().list_templates():
    rendering._get_environment().get_template(template)
gc.freeze()  # otherwise the garbage collector of each fork writes to, and thereby copies, every memory page
