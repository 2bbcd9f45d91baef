import json
from contextlib import ExitStack
from fractions import Fraction

import imagecodecs
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.pixels.processing import convert_color_space

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.sources import Source, find_sources
from inference.imaging.video import clips
from inference.imaging.video.clips import open_clip
from inference.imaging.video.containers import Video
from inference.imaging.video.numbered_frames import NumberedFrames, group_frames
from inference.protocols.ivc import IVC
from inference.shapes.shape import AnnotationSet, Shape
from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip
from tests.support.factories.image_files import build_region, encode_raster, encode_ultrasound
from tests.support.factories.videos import build_numbered_frames, encode_video, read_frame_number
from webapp.cli import main

FRAMES = build_numbered_frames(40)
UNEVEN = np.cumsum([0, *[33, 33, 100, 17] * 10][:40]).tolist()
ORANGE = np.full((32, 32, 3), (220, 120, 40), np.uint8)


@pytest.mark.parametrize(
    ("encoded", "time_of_17"),
    [
        ({"tick": Fraction(1001, 30000), "bf": "2"}, 17 * 1.001 / 30),
        ({"stamps": list(range(90, 130)), "bf": "2"}, 17 / 30),
        ({"stamps": UNEVEN, "tick": Fraction(1, 1000)}, UNEVEN[17] / 1000),
        ({"kind": "mov", "codec": "mjpeg"}, 17 / 30),
        ({"kind": "avi", "bf": "2"}, 17 / 30),
        ({"kind": "matroska", "stamps": UNEVEN, "tick": Fraction(1, 1000)}, UNEVEN[17] / 1000),
        ({"kind": "gif", "codec": "gif", "tick": Fraction(1, 10)}, 1.7),
    ],
    ids=["29.97", "late start", "variable rate", "mov", "avi", "mkv", "gif"],
)
def test_frame_index_and_time_are_preserved(encoded, time_of_17):
    clip = open_clip(encode_video(FRAMES, **encoded))
    assert [read_frame_number(frame.grayscale) for frame in clip.iterate_frames()] == list(range(40))
    for start in (11, 17, 39):
        frame = next(clip.iterate_frames(start))
        assert frame.frame_index == read_frame_number(frame.grayscale) == start
    assert clip.metadata.times_s[17] == pytest.approx(time_of_17, abs=1e-3)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 39), max_size=25))
def test_frame_sequence_supports_random_access_with_bounded_cache(order):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clips, "BLOCK_BYTES", 3 * FRAMES[0].size)
        frame_sequence = open_clip(encode_video(FRAMES, bf="2")).as_frame_sequence()
    order = [*order, *range(12), *range(12, 0, -1)]
    assert [read_frame_number(frame_sequence[index]) for index in order] == order
    assert sum(len(block) for block, _ in frame_sequence.blocks.values()) <= 6


def test_rotated_video_is_decoded_upright():
    clip = open_clip(encode_video(FRAMES, turn=90))
    assert (clip.metadata.rows, clip.metadata.columns) == (128, 48)
    assert read_frame_number(np.rot90(clip.as_frame_sequence()[17], -1)) == 17


def test_dicom_clip_preserves_times_and_redacts_banner():
    data = encode_ultrasound(
        FRAMES, FrameTimeVector=[0, *np.diff(UNEVEN).tolist()], FrameTime=None, BurnedInAnnotation="NO"
    )
    frames = list(open_clip(data).iterate_frames(15))
    assert (frames[2].frame_index, read_frame_number(frames[2].grayscale), frames[2].time_s) == (
        17,
        17,
        UNEVEN[17] / 1000,
    )
    assert not any(frame.pixels[:5].any() for frame in frames)
    assert all((frame.pixels[5:] == FRAMES[frame.frame_index, 5:]).all() for frame in frames)
    assert open_clip(encode_ultrasound(FRAMES, FrameTime=40)).metadata.times_s[17] == 0.68
    assert open_clip(encode_ultrasound(FRAMES, FrameTime=None)).metadata.times_s == ()


def test_dicom_encapsulated_video_is_decoded():
    clip = open_clip(encode_ultrasound(FRAMES, syntax=uid.MPEG4HP41, frames=[encode_video(FRAMES)]))
    assert read_frame_number(clip.as_frame_sequence()[17]) == 17


@pytest.mark.parametrize("kind", ["jpeg", "plain", "mp4", "avi"])
def test_colour_is_converted_exactly_once(kind):
    colour = {"SamplesPerPixel": 3, "PlanarConfiguration": 0, "PhotometricInterpretation": "YBR_FULL_422"}
    if kind == "jpeg":
        frames = [imagecodecs.jpeg8_encode(ORANGE, 95, subsampling="422")] * 2
        data = encode_ultrasound(np.stack([ORANGE] * 2), syntax=uid.JPEGBaseline8Bit, frames=frames, **colour)
    elif kind == "plain":
        y, cb, cr = convert_color_space(ORANGE, "RGB", "YBR_FULL")[0, 0]
        data = encode_ultrasound(np.tile(np.uint8([y, y, cb, cr]), (2, 32, 16)), Columns=32, **colour)
    else:
        data = encode_video([ORANGE] * 2, kind, "mjpeg" if kind == "avi" else "mpeg4")
    for frame in open_clip(data).iterate_frames():
        assert frame.pixels[20, 16].tolist() == pytest.approx([220, 120, 40], abs=4)


@pytest.mark.parametrize(
    ("regions", "mm"),
    [
        ([build_region(0, 10, 299, 199)], 20),
        ([build_region(0, 10, 299, 199, cm=-0.02)], 20),
        ([build_region(0, 10, 200, 199), build_region(201, 10, 299, 199, cm=0.05)], 20),
        ([build_region(0, 10, 299, 199, across_unit=4)], None),
        ([build_region(0, 10, 639, 479)], None),
        ([build_region(0, 10, 99, 199), build_region(100, 10, 299, 199)], None),
    ],
    ids=["plain", "negative", "one of two", "time axis", "larger than the image", "across two"],
)
def test_ruler_has_millimetres_only_within_one_region(regions, mm):
    metadata = open_clip(encode_ultrasound(np.zeros((2, 200, 300)), regions)).metadata
    ruler = Shape(label="ruler", type="ruler", points=[(50, 100), (150, 100)])
    assert IVC.measure(AnnotationSet(shapes=[ruler]), metadata)["rulers"] == [{"mm": mm, "px": 100}]


@pytest.mark.parametrize(
    "encoded",
    [{}, {"options": {"movflags": "frag_keyframe"}}, {"kind": "avi"}, {"kind": "gif", "codec": "gif"}],
)
def test_truncated_video_is_rejected(encoded):
    data = encode_video(np.random.default_rng(0).integers(0, 255, (30, 48, 64), np.uint8), **encoded)
    with pytest.raises(UserError, match="cut short"):
        open_clip(data[: len(data) * 2 // 3])


def test_video_over_limit_is_rejected():
    with pytest.raises(UserError, match="20,001 frames"):
        open_clip(encode_video([FRAMES[0, :16, :16]] * (limits.MAX_FRAMES + 1)))


def test_group_frames_orders_by_number_and_excludes_stills(tmp_path):
    for index, frame in enumerate(FRAMES[:20]):
        (tmp_path / f"scan_{index + 1}.png").write_bytes(encode_raster(frame))
    for index in (5, 130, 171, 900):
        (tmp_path / f"still_{index}.png").write_bytes(encode_raster(FRAMES[0]))
    with ExitStack() as archives:
        series, *stills = group_frames(find_sources(tmp_path, archives))
    assert (type(series), [type(still) for still in stills]) == (NumberedFrames, [Source] * 4)
    assert [read_frame_number(frame.grayscale) for frame in open_clip(series).iterate_frames()] == list(
        range(20)
    )
    (tmp_path / "scan_8.png").write_bytes(encode_raster(FRAMES[0, :20]))
    with pytest.raises(UserError, match="frame 7 is not the size"):
        list(open_clip(series).iterate_frames())


def test_inspect_distinguishes_clips_from_numbered_radiographs(tmp_path):
    sources = tmp_path / "given"
    for directory in ("films", "frames"):
        (sources / directory).mkdir(parents=True)
    scan = SimulatedClip(ScanParameters(side=96, frames=9))
    for index in range(9):
        image = np.kron(np.random.default_rng(index).integers(0, 255, (8, 8)), np.ones((8, 8))).astype(
            np.uint8
        )
        (sources / "films" / f"{index}.png").write_bytes(encode_raster(image))
        (sources / "frames" / f"{index}.png").write_bytes(encode_raster(scan[index]))
    (sources / "a.mp4").write_bytes(encode_video(FRAMES[17:]))
    pages = [Image.fromarray(frame) for frame in FRAMES]
    pages[0].save(sources / "b.tif", save_all=True, append_images=pages[1:])
    result = CliRunner().invoke(main, ["inspect", str(sources), "--json", "--png", str(tmp_path / "out")])
    assert [json.loads(line)["frames"] for line in result.stdout.splitlines()] == [23, 40, *[1] * 9, 9]
    assert read_frame_number(np.array(Image.open(tmp_path / "out" / "a.mp4.png").convert("L"))) == 17
    assert read_frame_number(open_clip(sources / "b.tif").as_frame_sequence()[17]) == 17


@pytest.mark.parametrize("kind", ["mp4", "avi", "matroska"])
def test_video_with_non_utf8_tags_is_decoded(kind):
    data = encode_video(build_numbered_frames(5), kind)
    assert b"Lavf" in data
    assert Video(data.replace(b"Lavf", b"\xff\xe9\xfeL")).count == 5
