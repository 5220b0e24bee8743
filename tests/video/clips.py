"""Small videos of blocks that drive over a grey road, and a camera that serves them."""

import base64
import io
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import numpy as np

WIDTH, HEIGHT, FPS = 320, 180, 10
CAR = (30, 16)
RED, BLUE, WHITE = (40, 40, 200), (190, 80, 30), (235, 235, 235)
ROAD = cv2.resize(np.random.default_rng(0).integers(95, 115, (9, 16, 3), np.uint8), (WIDTH, HEIGHT))
PASSWORD = "s3cret"


def picture(cars, light=1.0):
    """`cars` holds a left, a top and a colour for each."""
    drawn = ROAD.copy()
    for left, top, colour in cars:
        left, top = round(left), round(top)
        cv2.rectangle(drawn, (left, top, *CAR), colour, cv2.FILLED)
        cv2.rectangle(drawn, (left + 19, top + 2, 4, CAR[1] - 4), (30, 30, 30), cv2.FILLED)
    return cv2.convertScaleAbs(drawn, alpha=light)


def left_at(t):
    return -CAR[0] + 80 * t


def two_cars(t):
    """A red car drives right at 80 pixels a second, and a blue one left."""
    return picture([(left_at(t), 50, RED), (WIDTH + 40 - 80 * t, 110, BLUE)])


def write(target, draw=two_cars, seconds=5, *, times=None, rotation=0, created=None, **how):
    """`rotation` stores the pictures turned, with the tag that turns them back, as a phone does."""
    times = np.arange(seconds * FPS) / FPS if times is None else times
    codec = how.pop("codec", "libx264")
    with av.open(target, "w", **how) as container:
        if created:
            container.metadata["creation_time"] = created
        options = {"preset": "ultrafast", "threads": "1"} if codec == "libx264" else {"b": "200M"}
        stream = container.add_stream(codec, FPS, options=options)
        stream.cctx.height, stream.cctx.width = np.rot90(draw(0), -rotation // 90).shape[:2]
        stream.cctx.gop_size, stream.cctx.time_base = FPS, Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for t in times:
            frame = av.VideoFrame.from_ndarray(np.rot90(draw(t), -rotation // 90).copy(), "bgr24")
            frame.pts, frame.time_base = round(1000 * t), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return target


def transport_stream(draw=two_cars, seconds=5):
    return write(io.BytesIO(), draw, seconds, format="mpegts").getvalue()


@contextmanager
def camera(*connections, kind="video/mp2t", pause=0.0):
    """Yield the URL of a camera on loopback that asks for a password.

    Each connection in turn gets the next list of byte strings and is then dropped; None is refused.
    """
    remaining = iter(connections)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (
                self.headers["Authorization"]
                != "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            ):
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
            elif (parts := next(remaining, None)) is None:
                self.send_error(503)
            else:
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.end_headers()
                with suppress(ConnectionError):
                    for part in parts:
                        self.wfile.write(part)
                        time.sleep(pause)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/live?token={PASSWORD}"
        finally:
            server.shutdown()
