"""The vein on the first frame of each real sample clip. These outlines are model-labelled."""

from inference.shapes.shape import Shape

REAL_OUTLINES = {
    "litfl005_ivc_plethoric.mp4": (
        "long",
        "170,332 215,331 262,329 300,324 350,320 400,317 445,311 490,299 520,287"
        " 532,318 490,340 450,361 400,377 350,384 300,387 250,385 205,381 170,376",
    ),
    "litfl015_ivc_flat_trans.mp4": (
        "short",
        "371,371 382,369 396,372 408,377 417,383 406,385 392,384 380,379",
    ),
    "wikimedia_Inferior_vena_cava_ultrasound.gif": (
        "long",
        "232,207 258,226 285,246 315,263 350,274 385,278 415,273 440,268 445,300"
        " 415,311 385,317 350,316 315,307 285,290 268,262 245,243 220,228",
    ),
}


def get_first_outline(name):
    view, text = REAL_OUTLINES[name]
    points = [tuple(map(float, pair.split(","))) for pair in text.split()]
    return Shape(label="ivc", type="outline", points=points, attributes={"view": view})
