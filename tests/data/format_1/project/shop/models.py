from dataclasses import dataclass


@dataclass
class Cash:
    amount: int
