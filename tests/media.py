"""Writing compressed audio and video for the tests."""

import av
import numpy as np


def write_media(path, samples, rate, codec="aac", video=False, start=0, options=None, **coding):
    """`samples` are mono, within 1.0; with None there is no sound. `start` is in samples."""
    with av.open(str(path), "w", options=options) as container:
        if video:
            picture = container.add_stream("mpeg4", 10, width=32, height=32)
        if samples is not None:
            track = container.add_stream(codec, rate, coding, layout="mono")
        if video:
            for _ in range(20):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                container.mux(picture.encode(frame))
            container.mux(picture.encode(None))
        if samples is not None:
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = rate, start
            container.mux(track.encode(frame) + track.encode(None))
    return path
