"""Which files are secrets, to be kept from prompts, sandboxes and branches."""

import re

from nova_actors.redaction import PRIVATE_KEY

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


def is_secret(path: str, content: bytes = b"") -> bool:
    if SECRET_PATH.search(path):
        return True
    # Source that embeds a key must still run. `redact` keeps the key out of prompts.
    suspect = b"PRIVATE KEY" in content and not path.endswith(".py")
    return suspect and bool(re.search(PRIVATE_KEY.encode(), content))
