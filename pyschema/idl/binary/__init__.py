"""Binary schemas (.bfbs): `tables` is their format, `reader` makes syntax of one and `writer` writes one."""
