from unittest import TestCase
from unittest.mock import Mock

from shop.uploads import upload


class UploadsTest(TestCase):
    def test_a_good_upload_is_sent_once(self):
        send = Mock(return_value=200)
        self.assertEqual(upload(b"photo", send), 200)
        self.assertEqual(send.call_count, 1)
