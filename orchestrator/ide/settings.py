"""Settings for the IDE's URLs and the choice of backend."""

from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from orchestrator.settings import CaseInsensitive, HttpUrl, Section


class IdeSettings(Section):
    intellij_host: str = "localhost"
    intellij_port: int = Field(10082, ge=1, le=65535)
    intellij_mcp_url: HttpUrl = "http://127.0.0.1:64342"
    intellij_allow_remote: bool = False
    ide_backend: Annotated[Literal["auto", "bridge", "jetbrains", "headless"], CaseInsensitive] = "auto"

    @property
    def bridge_url(self) -> str:
        host = self.intellij_host.strip("[]")
        return f"http://{f'[{host}]' if ':' in host else host}:{self.intellij_port}"

    @model_validator(mode="after")
    def _require_loopback(self) -> Self:
        for url in (self.bridge_url, self.intellij_mcp_url):
            if not self.intellij_allow_remote and not _is_loopback_host(urlsplit(url).hostname or ""):
                raise ValueError(
                    f"{url} is not on this machine, and the IDE's servers have no authentication. "
                    "Use localhost, or set INTELLIJ_ALLOW_REMOTE=true"
                )
        return self


def _is_loopback_host(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
