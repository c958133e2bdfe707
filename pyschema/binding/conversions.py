"""The markers of bound classes, under the name by which stored pickles know them."""

from pyschema.handwritten.binding import conversions

__getattr__ = conversions.__getattribute__
