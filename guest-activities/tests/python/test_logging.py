"""The module `logging` in a component."""

import logging
import unittest
from unittest import mock

from windlass_guest import _logging
from windlass_guest.testing import Host


class LoggingTest(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Host())
        self.enterContext(mock.patch.multiple(logging, lastResort=logging.lastResort, basicConfig=logging.basicConfig))
        self.enterContext(mock.patch.object(logging.root, "handlers", []))
        self.addCleanup(logging.root.setLevel, logging.root.level)
        _logging.attach()

    def test_a_record_is_one_line_at_its_own_level(self):
        logging.getLogger("shop").warning("%d left", 1)
        logging.info("dropped")
        logging.root.setLevel(logging.INFO)
        logging.info("sold")
        logging.error("oops", exc_info=ValueError("seven"))
        self.assertEqual(self.host.lines, [("warn", "1 left"), ("info", "sold"), ("error", "oops\nValueError: seven")])

    def test_the_programs_own_configuration_counts(self):
        own = logging.NullHandler()
        logging.basicConfig(handlers=[own])
        logging.error("elsewhere")
        self.assertEqual((logging.root.handlers, self.host.lines), ([own], []))
