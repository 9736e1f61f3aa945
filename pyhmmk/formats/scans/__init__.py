"""Scanned handwriting: images, and the ALTO and PAGE files that lay out their lines."""
