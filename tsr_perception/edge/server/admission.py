"""Admission control: per-vehicle rate limits and replay protection, in bounded memory."""

from collections import OrderedDict

REMEMBERED_NONCES = 50_000
REMEMBERED_VEHICLES = 10_000


class Admission:
    def __init__(self, rate: float) -> None:
        """`rate`: what a vehicle may spend in a second, and save up."""
        self._rate = rate
        self._nonces: OrderedDict[bytes, None] = OrderedDict()
        self._accounts: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def can_afford(self, vehicle: str, cost: int, now: float) -> bool:
        balance, since = self._accounts.pop(vehicle, (self._rate, now))
        balance = min(self._rate, balance + (now - since) * self._rate)
        self._accounts[vehicle] = (balance - cost if cost <= balance else balance, now)
        if len(self._accounts) > REMEMBERED_VEHICLES:
            self._accounts.popitem(last=False)
        return cost <= balance

    def is_new(self, nonce: bytes) -> bool:
        if nonce in self._nonces:
            return False
        self._nonces[nonce] = None
        if len(self._nonces) > REMEMBERED_NONCES:
            self._nonces.popitem(last=False)
        return True
