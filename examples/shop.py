"""A small shop. Try: sideeffect trace examples/shop.py 'place_order(shop, ada, basket)'"""

from dataclasses import dataclass, field

ORDERS = 41


class OutOfStock(Exception):
    pass


@dataclass
class Customer:
    name: str
    balance: int
    coupons: list[int] = field(default_factory=list)

    def charge(self, amount):
        if self.coupons:
            amount -= self.coupons.pop()
        self.balance -= amount
        return amount


@dataclass
class Shop:
    prices: dict[str, int]
    stock: dict[str, int]
    ledger: list[tuple[int, str, int]] = field(default_factory=list)


def place_order(shop, customer, basket):
    global ORDERS
    ORDERS += 1
    total = 0
    for item, count in basket.items():
        if shop.stock[item] < count:
            raise OutOfStock(item)
        shop.stock[item] -= count
        total += shop.prices[item] * count
    paid = customer.charge(total)
    shop.ledger.append((ORDERS, customer.name, paid))
    print(f"order {ORDERS} confirmed")
    return paid


shop = Shop(prices={"tea": 4, "mug": 9}, stock={"tea": 10, "mug": 3})
ada = Customer("Ada", balance=100, coupons=[5])
basket = {"tea": 2, "mug": 1}
