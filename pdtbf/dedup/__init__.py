"""Telling new requests from known ones: fingerprints, and the sets that remember them."""
