"""The server's rotating log: at most 10 MB per file, 30 days, and 512 MB in total."""

import logging
import sys
import time
from logging.handlers import RotatingFileHandler
from pathlib import Path

from orchestrator.redaction import redact

_LOG_FILE_NAME = "sonar-mcp-server.log"
_MAX_FILE_BYTES = 10 * 1024 * 1024
_MAX_BACKUP_COUNT = 50
_MAX_AGE_SECONDS = 30 * 24 * 3600


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def configure_logging(data_directory: Path) -> None:
    log_directory = data_directory / "logs"
    handler: logging.Handler
    try:
        log_directory.mkdir(parents=True, exist_ok=True)
        for log_path in log_directory.glob(f"{_LOG_FILE_NAME}*"):
            if time.time() - log_path.stat().st_mtime > _MAX_AGE_SECONDS:
                log_path.unlink(missing_ok=True)
        handler = RotatingFileHandler(
            log_directory / _LOG_FILE_NAME, "a", _MAX_FILE_BYTES, _MAX_BACKUP_COUNT, encoding="utf-8"
        )
    except OSError as error:
        print(f"Cannot log to {log_directory} ({error.strerror}). Check SONAR_MCP_DATA_DIR.", file=sys.stderr)
        handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
    logger = logging.getLogger("orchestrator.mcp_servers")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
