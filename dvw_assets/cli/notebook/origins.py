"""Where the notebook gets the study and dvw itself from."""

import json
import re
from importlib.metadata import distribution

from dvw_assets.errors import UserError
from dvw_assets.study.secrets import without_credentials
from dvw_assets.sync.checkout import Checkout

_SSH_ADDRESS = re.compile(r"ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^:/]+):(?!//)/?(.+)")


def clone_url(remote_url: str) -> str:
    """Without credentials, and over HTTPS if it was over SSH: a notebook has a token and no key."""
    if address := _SSH_ADDRESS.fullmatch(remote_url):
        return "https://" + "/".join(filter(None, address.groups()))
    return without_credentials(remote_url)


def dvw_url(checkout: Checkout, given: str | None) -> str | None:
    """A URL that pip takes, or None if the checkout is a clone of dvw itself."""
    if given:
        return "git+" + clone_url(given.removeprefix("git+"))
    if (checkout.top / "dvw_assets").is_dir():
        return None
    origin = json.loads(distribution("dvw").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"git+{clone_url(origin['url'])}@{origin['vcs_info']['commit_id']}"
    raise UserError(
        f"{checkout.top} is not a clone of dvw, so the notebook must install dvw from elsewhere. "
        "Give the git URL of a public copy with --install URL."
    )
