"""Runs inside an `invoke` image, with the image's own Python: starts its server and asks for a job.

The arguments are the image's entry point. It uses the standard library alone, and reaches only the
container's own loopback.
"""

import contextlib
import http.client
import subprocess
import sys
import time

PORT = 4743
SECONDS_TO_START = 300


def _status(method: str, path: str, seconds: "float | None") -> "int | None":
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", PORT, seconds)) as connection:
        try:
            connection.request(method, path)
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None


def _fault(server: "subprocess.Popen[bytes]") -> "str | None":
    deadline = time.monotonic() + SECONDS_TO_START
    while _status("GET", "/health", 10) != 200:
        if server.poll() is not None:
            return f"The server ended before GET /health gave 200 on port {PORT}."
        if time.monotonic() > deadline:
            return f"GET /health gave no 200 on port {PORT} within {SECONDS_TO_START} s."
        time.sleep(0.2)
    status = _status("POST", "/invoke", None)
    return None if status == 201 else f"POST /invoke gave {status or 'no answer'}, not 201."


if __name__ == "__main__":
    process = subprocess.Popen(sys.argv[1:])
    fault = _fault(process)
    process.kill()
    sys.exit(fault and f"rarescore: {fault}")
