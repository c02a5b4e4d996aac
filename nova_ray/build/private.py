"""Which files and strings are secrets, to be kept from prompts, sandboxes and branches."""

import re

SECRET_PATH = re.compile(
    r"""(^|/)(
        \.env([._-](?!example$|sample$|template$|dist$)[^/]*)? | [^/]+\.env | \.envrc
      | [^/]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfvars)
      | id_(rsa|dsa|ecdsa|ed25519)(?![^/]*\.py$)[^/]*
      | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd | \.git-credentials
      | \.?(secrets?|credentials|client_secret[^/.]*(\.apps\.\w+\.com)?|service[-_]account[^/.]*)
        (\.(json|ya?ml|toml|ini|cfg|txt))?
      | \.(ssh|aws|gnupg|kube|secrets)/.*
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=\\:,\"'-]{40,20000}?-----END [A-Z ]*-----"
TOKEN = r"\b(sk-[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|hf_[A-Za-z]{30,}"
TOKEN += r"|xox[abps]-[\w-]{20,}|AKIA[A-Z0-9]{16}|AIza[\w-]{35})"
HIDDEN = "<hidden secret>"


def is_secret(path: str, content: bytes = b"") -> bool:
    if SECRET_PATH.search(path):
        return True
    # Source that embeds a key must still run. `redact` keeps the key out of prompts.
    suspect = b"PRIVATE KEY" in content and not path.endswith(".py")
    return suspect and bool(re.search(PRIVATE_KEY.encode(), content))


def redact(text: str) -> str:
    """Lines keep their numbers. Do this before cutting: half a secret would no longer be recognised."""
    return re.sub(f"{PRIVATE_KEY}|{TOKEN}", lambda found: HIDDEN + "\n" * found[0].count("\n"), text)
