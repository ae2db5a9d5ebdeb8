import unittest

from bills import split, with_tip


class BillsTest(unittest.TestCase):
    def test_tip_is_rounded_to_the_nearest_cent(self):
        self.assertEqual(with_tip(999, 15), 1149)

    def test_even_split(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_nobody_cannot_pay(self):
        with self.assertRaises(ValueError):
            split(900, 0)
