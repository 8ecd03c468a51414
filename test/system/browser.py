"""Headless Chromium, driven over its DevTools pipe."""

import base64
import json
import os
import select
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager

from harness import wait_for

TIMEOUT_S = 120
OPTIONS = (
    "--headless --no-sandbox --disable-gpu --no-zygote --no-first-run --disable-dev-shm-usage "
    "--disable-background-networking --disable-component-update --disable-extensions --no-proxy-server "
    "--hide-scrollbars --remote-debugging-pipe"
)


class Browser:
    def __init__(self, pipe):
        self.pipe, self.unread, self.number, self.session, self.events = pipe, b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Log", "Network", "Runtime"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.pipe], [], [], TIMEOUT_S)[0], "Chromium does not answer"
            more = self.pipe.recv(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.number += 1
        request = {"id": self.number, "method": method, "params": params, **self.session}
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        )

    def wait_for_text(self, selector, text):
        def shown():
            time.sleep(0.2)  # each look costs the browser CPU time
            return any(text in each for each in self.texts(selector))

        wait_for(shown, f"{text} in {selector}", TIMEOUT_S)

    def point_at(self, selector, click=False):
        x, y = self.evaluate(
            f"{{ const e = document.querySelector({json.dumps(selector)});"
            "e.scrollIntoView({block: 'nearest'});"
            "const box = e.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }"
        )
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in ("mousePressed", "mouseReleased") if click else ():
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def resize(self, width, height):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def params_of(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def requests(self):
        return [each["request"]["url"] for each in self.params_of("Network.requestWillBeSent")]

    def complaints(self):
        """All that the console shows, refusals by the page's security policy included."""
        return self.params_of("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")


@contextmanager
def browser(namespace):
    """Runs in one of the lab's namespaces, whose loopback it then sees."""
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        script = (
            f'exec ip netns exec {namespace} chromium {OPTIONS} --user-data-dir="$HOME" 3<&0 4<&0 </dev/null'
        )
        with theirs:
            process = subprocess.Popen(
                ["sh", "-c", script],
                stdin=theirs,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "HOME": home},
            )
        try:
            yield Browser(ours)
        finally:
            process.terminate()
            process.wait()
