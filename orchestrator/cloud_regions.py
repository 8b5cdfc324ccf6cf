"""The regions of SonarQube Cloud. Each has its own accounts and tokens."""

from urllib.parse import urlsplit

DEFAULT_REGION = "eu"
REGION_URLS = {"eu": "https://sonarcloud.io", "us": "https://sonarqube.us", "au": "https://sonarqube.au"}


def find_region(url: str) -> str | None:
    """Return the region of `url`, or None if it is not a SonarQube Cloud URL."""
    host = f".{urlsplit(url).hostname}"
    return next(
        (region for region, region_url in REGION_URLS.items() if host.endswith(f".{urlsplit(region_url).hostname}")),
        None,
    )
