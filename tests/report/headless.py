"""Drives headless Chromium over its debugging pipe, which takes no driver and opens no port."""

import base64
import json
import os
import select
import shutil
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
KEYS = {"Tab": 9, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
PATIENCE = 120


class Browser:
    def __init__(self, profile):
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3, and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self.process = subprocess.Popen(
            [*shell, CHROMIUM, *FLAGS, *as_root, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread, self.count, self.session, self.events = b"", 0, {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self.session = {}
        try:
            self.send("Browser.close")
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "no answer"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has exited"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, scheme="light", width=1500, height=700, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)
        self.send("Input.dispatchMouseEvent", type="mouseMoved", x=0, y=0)
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.receive()
        self.settle()

    def run(self, script):
        answer = self.send(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        self.run(
            "(async () => { for (const _ of 'four') await new Promise(requestAnimationFrame) })()"
        )

    def texts(self, selector):
        rows = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{rows}.map((row) => row.textContent)")

    def point_at(self, selector, click=False):
        row = f"document.querySelector({json.dumps(selector)})"
        self.run(f"{row}.scrollIntoView({{block: 'nearest'}})")
        self.settle()
        box = self.run(f"{row}.getBoundingClientRect().toJSON()")
        at = {"x": box["x"] + 20, "y": box["y"] + 8}
        self.send("Input.dispatchMouseEvent", type="mouseMoved", **at)
        for kind in ("mousePressed", "mouseReleased") if click else ():
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)
        self.settle()

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEYS[key])
        self.settle()

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
