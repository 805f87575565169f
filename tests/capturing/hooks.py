"""Redaction hooks that misbehave on cue."""

import os
import time


def on_cue(text):
    if "raise now" in text:
        raise RuntimeError(text)
    if "die now" in text:
        os._exit(1)
    if "swell now" in text:
        return text + "x" * (2 << 30)
    if "hang now" in text:
        time.sleep(600)
    while text.startswith("held ") and os.path.exists(os.environ["HOLD_WHILE"]):
        time.sleep(0.05)
    if text.startswith("slow "):
        time.sleep(0.05)
    return text
