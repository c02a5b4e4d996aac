"""What the studio shows, worked out from the journal. Its pages are bundled into `static`."""

from pathlib import Path

BUNDLE = Path(__file__).with_name("static")
NOT_BUNDLED = (
    "This install has no studio: bundling it takes Node.js 20.19 or later. "
    "Install that, then nova-ray again. In a clone, `make studio` is enough."
)
