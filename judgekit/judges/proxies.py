"""Which requests go through the proxy that the environment names."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from judgekit.errors import InputError
from judgekit.judges.endpoints import Endpoint


def spell_out_no_proxy(endpoint: Endpoint) -> None:
    """Add the endpoint's address to `no_proxy` if it lies in a range there, such as 10.0.0.0/8.

    curl and requests follow ranges. urllib and httpx do not, and litellm and the providers' SDKs ask those.
    """
    name = "no_proxy" if "no_proxy" in os.environ else "NO_PROXY"
    for url in [endpoint.address] if isinstance(endpoint.address, str) else endpoint.address:
        entries = [entry.strip() for entry in os.environ.get(name, "").split(",")]
        host = urlsplit(url).hostname or ""
        if host not in entries and any(_in_range(host, entry) for entry in entries):
            os.environ[name] += f",{host}"


def _in_range(host: str, entry: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    return False


def proxy_for(endpoint: Endpoint) -> str | None:
    spell_out_no_proxy(endpoint)
    url, proxies = urlsplit(endpoint.base_url or ""), getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.hostname}:{url.port or (443 if url.scheme == 'https' else 80)}"):
        return None
    if proxy.startswith("socks"):
        raise InputError(f"--base-url cannot use a SOCKS proxy. Set HTTPS_PROXY, or add {url.hostname} to NO_PROXY.")
    return proxy if "://" in proxy else f"http://{proxy}"
