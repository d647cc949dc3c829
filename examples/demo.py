"""`make demo`: dry-run an order in shop.py, look at what it would do, commit it and undo it."""

import dis

import shop as store

import sideeffect


def heading(text):
    print(f"\n== {text}")


def show_state():
    print(f"ORDERS = {store.ORDERS}")
    print(f"stock  = {store.shop.stock}")
    print(f"ledger = {store.shop.ledger}")
    print(f"ada    = {store.ada}")


def main():
    heading("The shop")
    show_state()

    heading("capture = sideeffect.capture(place_order, shop, ada, basket); print(capture)")
    capture = sideeffect.capture(store.place_order, store.shop, store.ada, store.basket)
    print(capture)

    heading("dis.dis(capture.restore): the bytecode that was generated to carry out those effects")
    dis.dis(capture.restore)

    heading("Before the commit, nothing has changed and nothing was printed")
    show_state()

    heading("capture.commit() runs that bytecode, and not the function again")
    capture.commit()
    show_state()

    heading("capture.undo() takes it back")
    capture.undo()
    show_state()


if __name__ == "__main__":
    main()
