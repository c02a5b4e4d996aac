"""`nova design`: a model fills one typed tree, and every format is rendered from that."""
