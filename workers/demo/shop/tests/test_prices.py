from unittest import TestCase

from shop.prices import discounted


class PricesTest(TestCase):
    def test_ten_percent(self):
        self.assertEqual(discounted(1000, 10), 900)

    def test_more_than_everything_is_refused(self):
        with self.assertRaises(ValueError):
            discounted(1000, 101)
