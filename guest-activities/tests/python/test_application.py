"""Host functions, progress and streams, with `testing.Host` as the host."""

import io
import unittest
from urllib.request import urlopen

from running import run

from windlass_guest import Failure, activity, flow, host, http, progress
from windlass_guest.testing import Crash, Host

URL = "https://a.example/"


@activity
def spelt(number: int) -> int:
    return number


class ApplicationTest(unittest.TestCase):
    def test_only_a_granted_function_answers(self):
        with Host(functions={"double": lambda number: 2 * number}):
            self.assertEqual(host.call("double", 2**64), 2**65)
            with self.assertRaises(Failure) as denied:
                host.call("triple", 1)
        self.assertEqual((denied.exception.status, denied.exception.permanent), (403, True))

    def test_an_upload_comes_back_as_lines_of_progress(self):
        for body in (iter(["grü", "ß\r\n\n", b"two"]), io.BytesIO("grüß\r\n\ntwo".encode())):
            with Host(http=lambda request: http.Response(200, request.body)) as fake:
                for line in http.stream("POST", URL, body=body).raise_for_status().lines():
                    progress(line)
            self.assertEqual(fake.progress, ["grüß", "", "two"])

    def test_only_a_stream_can_be_over_16_mib(self):
        size = 16 * 2**20 + 1
        with Host(http=lambda _: http.Response(200, bytes(size))):
            self.assertEqual(sum(map(len, http.stream("GET", URL))), size)
            with self.assertRaisesRegex(Failure, f"^GET {URL}: the body is over 16 MiB"):
                http.get(URL)

    def test_a_workflow_is_told_to_use_an_activity(self):
        uses = [lambda: host.call("double"), lambda: progress(1), lambda: urlopen("unknown://nowhere")]

        async def main(index: int):
            uses[index]()

        for index in range(len(uses)):
            with self.assertRaisesRegex(Crash, "an activity"):
                run(main, index)

    def test_a_misspelt_mock_is_not_ignored(self):
        async def main():
            return await flow.call(spelt, 1)

        for name in ("app.splet", "spelt", "shop.spelt"):
            with self.assertRaisesRegex(AssertionError, f"mock `{name}`, and `app.spelt` ran for real"):
                run(main, mocks={name: 2})
        self.assertEqual(run(main, mocks={"other.untaken": 2}).result(), 1)
        self.assertEqual(run(main, mocks={"app.spelt": 2, "app.in-yaml": 3}).result(), 2)
