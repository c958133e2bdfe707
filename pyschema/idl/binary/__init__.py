"""This package reads binary schemas (.bfbs) into the model, and writes the model as one."""
