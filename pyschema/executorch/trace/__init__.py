"""Traces (.etdp): their events, timings and export."""
