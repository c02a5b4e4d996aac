"""Where the built pages are: the studio's, and the script of a design's prototype."""

from pathlib import Path

BUNDLE = Path(__file__).parent / "studio/static"
NOT_BUNDLED = (
    "This install has no studio: bundling it takes Node.js 20.19 or later. "
    "Install that, then nova-ray again. In a clone, `make studio` is enough."
)
