"""Synthetic radiographs with burned-in text."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def make_background(rows=240, columns=320, seed=0):
    return np.random.default_rng(seed).integers(100, 104, (rows, columns), np.uint8)


def draw_text(pixels, text, origin, *, value=255, size=18):
    canvas = Image.new("L", pixels.shape[::-1])
    ImageDraw.Draw(canvas).text(origin, text, 255, ImageFont.load_default(size))
    alpha = np.asarray(canvas, np.float32) / 255
    return np.round(pixels * (1 - alpha) + value * alpha).astype(pixels.dtype)
