"""Set the project's DVC remote, keeping its credentials out of Git."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from paleoml.core.credentials import redact
from paleoml.project.layout import Project
from paleoml.project.versioning import open_repo

NAME = "shared"


def set_remote(address: str, endpoint: str | None = None) -> str:
    """Make `address` the default remote, and give it back without its credentials.

    ``.dvc/config`` gets what can be shared. The rest goes to ``.dvc/config.local``, which Git
    ignores.
    """
    if "://" not in address:
        address = str(Path(address).expanduser().resolve())
    given = {"url": address} | ({"endpointurl": endpoint} if endpoint else {})
    shared = {key: redact(value) for key, value in given.items()}
    private = {key: value for key, value in given.items() if value != shared[key]}
    parts = urlsplit(address)
    if parts.scheme == "s3" and "@" in address:
        key, _, secret = address.removeprefix("s3://").rpartition("@")[0].partition(":")
        del private["url"]
        private |= {"access_key_id": unquote(key), "secret_access_key": unquote(secret)}
    with open_repo(Project.find().root) as repo:
        with repo.config.edit("repo") as config:
            config["remote"][NAME] = shared
            config["core"]["remote"] = NAME
        with repo.config.edit("local") as local:
            local["remote"].pop(NAME, None)
            if private:
                local["remote"][NAME] = private
    return shared["url"]
