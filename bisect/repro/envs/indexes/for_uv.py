"""Hands the index settings to uv. Logins go in variables, since a command line would show them to every user."""

from pathlib import Path

from repro.envs import cache
from repro.envs.index_settings import IndexSettings, local_path
from repro.envs.indexes import extras, logins


def index_variables(index: str | None = None, offline: bool = False) -> dict[str, str]:
    """`index` replaces the configured indexes. UV_DEFAULT_INDEX is missing if there is none."""
    settings = extras.in_use()
    settings = settings.only(index) if index else settings

    def signed(location: str) -> str:
        if offline or local_path(location):
            return location
        from repro.envs.indexes.client import login_for

        return logins.with_login(location, login_for(location, settings))

    for extra in () if offline else extras.remote(settings):
        extras.check_login(extra)
    given = {
        "UV_DEFAULT_INDEX": signed(settings.indexes[-1]) if settings.indexes else None,
        **_extra_indexes([signed(extra) for extra in settings.indexes[:-1]]),
        "UV_FIND_LINKS": ",".join(map(signed, settings.find_links)),
        **_connection(settings),
    }
    return {name: value for name, value in given.items() if value}


def _connection(settings: IndexSettings) -> dict[str, str | None]:
    return {
        "UV_INDEX_STRATEGY": "unsafe-best-match" if settings.merged else None,
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        "UV_SYSTEM_CERTS": "1" if settings.system_certificates else None,
        "UV_CACHE_DIR": settings.uv_cache and str(Path(settings.uv_cache).expanduser().absolute()),
        "SSL_CERT_FILE": settings.certificates,
        "SSL_CLIENT_CERT": settings.client_certificate,
        "ALL_PROXY": settings.proxy,
    }


def _extra_indexes(indexes: list[str]) -> dict[str, str]:
    """Only a file can tell uv that an index answers 401 or 403 for a package that it lacks."""
    if all(map(local_path, indexes)):
        return {"UV_INDEX": " ".join(indexes)}
    import tomlkit

    variables: dict[str, str] = {}
    tables = []
    for rank, index in enumerate(indexes):
        url = logins.without_login(index)
        tables.append({"name": f"extra{rank}", "url": url, "ignore-error-codes": list(extras.REFUSALS)})
        if login := logins.in_url(index):
            variables |= {
                f"UV_INDEX_EXTRA{rank}_USERNAME": login.user,
                f"UV_INDEX_EXTRA{rank}_PASSWORD": login.password,
            }
    path = cache.area("locks") / f"indexes-{cache.digest(tables)}.toml"
    cache.write_whole(path, tomlkit.dumps({"index": tables}))
    return variables | {"UV_CONFIG_FILE": str(path)}
