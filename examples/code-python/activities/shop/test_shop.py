"""Run with `PYTHONPATH=sdk python3 -m unittest`."""

import unittest
from datetime import timedelta

from orders import Line, Order, charge, order, refund, release
from subscriptions import subscription

from windlass_guest import Failure
from windlass_guest.testing import Run

ORDER = Order([Line("rope", 2), Line("anchor", 1)])


class OrderTest(unittest.TestCase):
    def test_it_ships_once_it_is_approved(self) -> None:
        run = Run(order, ORDER).advance(timedelta(days=1))
        self.assertEqual(run.labels, {"stage": "approval"})

        receipt = run.send("com.example.approved", {"by": "ada"}).result()
        self.assertEqual(receipt, {"payment": "paid-12300", "approved_by": "ada", "parcels": ["2-rope", "1-anchor"]})

    def test_a_declined_card_releases_the_stock(self) -> None:
        run = Run(order, ORDER, mocks={charge: Failure("declined", status=402, permanent=True)})
        self.assertRaisesRegex(Failure, "declined", run.result)
        self.assertEqual(len(run.inputs(release)), 1)
        self.assertEqual(run.inputs(refund), [])


class SubscriptionTest(unittest.TestCase):
    def test_it_keeps_its_plan_while_it_owes(self) -> None:
        run = Run(subscription).send("customer.subscription.created", {"data": {"object": {"customer": "cus_1"}}})
        self.assertEqual(run.ask("com.example.plan.change", {"plan": "pro"}), {"plan": "pro", "was": "basic"})

        run.send("invoice.payment_failed").advance(timedelta(days=4))
        self.assertEqual(run.queries["state"], {"plan": "pro", "status": "past-due", "reminders": 2})
        self.assertRaisesRegex(Failure, "open invoice", run.ask, "com.example.plan.change", {"plan": "basic"})
        self.assertEqual(run.result()["status"], "lapsed")
