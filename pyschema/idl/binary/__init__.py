"""Binary schemas (.bfbs): their `tables`, the model that one has `stated`, a `reader` and a `writer`."""
