"""Simulated clips with known walls, and their files."""

from fractions import Fraction

import numpy as np

from annotate.images.storage.clips import store_clip
from annotate.reading.cases import add_cases
from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import Clip
from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip
from tests.support.factories.projects import ProjectFactory, serial
from tests.support.factories.videos import encode_video

BITS = 8


def simulate_clip(**scan):
    """Return a clip of two breaths in 48 small frames."""
    default_parameters = {
        "seed": next(serial),
        "side": 160,
        "frames": 48,
        "rate": 12.0,
        "breath_s": 2.0,
        "width": 0.16,
    }
    return SimulatedClip(ScanParameters(**default_parameters | scan))


def build_blank_clip():
    frames = np.zeros((3, 32, 32), np.uint8)
    return Clip(ImageMetadata(32, 32, frames=3), lambda start: iter(frames[start:]))


class ClipProjectFactory(ProjectFactory):
    def __init__(self, slug="veins", **options):
        super().__init__("ivc", slug, **options)

    def create_case(self, scan=None, *, patient=None, **options):
        image = store_clip(
            (scan or simulate_clip()).to_clip(), patient=patient or f"patient {next(serial)}", **options
        )
        return add_cases(project=self.project, images=[image])[0]


def encode_mp4(frames, ticks):
    return encode_video(frames, stamps=list(map(int, ticks)), tick=Fraction(1, 30_000), qmax="3")
