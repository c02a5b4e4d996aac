"""What the studio shows, worked out from the journal. Its pages are bundled into `static`."""
