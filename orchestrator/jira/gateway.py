"""Atlassian's API gateway, the only URL that accepts a scoped Jira Cloud token."""

from typing import Any
from urllib.parse import quote, urlsplit

import requests

from orchestrator.jira.settings import JiraSettings
from orchestrator.tls import SystemTrustAdapter

GATEWAY_URL = "https://api.atlassian.com/ex/jira"
# Only a token for one of Atlassian's own hosts may be sent to its gateway.
CLOUD_HOST_SUFFIXES = (".atlassian.net", ".jira.com")


def resolve_api_url(settings: JiraSettings, basic_auth: Any) -> str:
    """Return JIRA_URL, or the gateway URL for that site if the site rejects the token with 401.

    This must precede every other request, because the site treats a search with a scoped token as anonymous.
    """
    site_url = settings.jira_url
    if not (basic_auth and str(urlsplit(site_url).hostname).endswith(CLOUD_HOST_SUFFIXES)):
        return site_url
    with requests.Session() as session:
        session.mount("https://", SystemTrustAdapter())
        response = session.get(f"{site_url}/rest/api/2/myself", auth=basic_auth, timeout=settings.jira_timeout)
        if response.status_code == 401:
            response = session.get(f"{site_url}/_edge/tenant_info", timeout=settings.jira_timeout)
            if response.ok and "cloudId" in (tenant := response.json()):
                return f"{GATEWAY_URL}/{quote(tenant['cloudId'], safe='')}"
        if response.status_code == 429 or response.status_code >= 500:
            response.raise_for_status()  # the caller caches the result, so a transient error must not determine it
    return site_url
