"""Buffers: following their offsets, reading them whole and writing them."""
