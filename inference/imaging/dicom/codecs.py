"""A pydicom plugin that decodes JPEG, JPEG-LS and JPEG 2000 with imagecodecs."""

import struct
from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

PLUGIN = "imagecodecs"
SYNTAXES = [*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes]
DECODER_DEPENDENCIES = dict.fromkeys(SYNTAXES, ("imagecodecs",))
_J2K_SIZE_MARKER = b"\xff\x4f\xff\x51"


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(source: bytes, runner: DecodeRunner) -> bytearray:
    # A codestream that claims more pixels than its DICOM header does not fit here, and fails at once.
    output_buffer: Any = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * 2)
    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        right, bottom, left, top = struct.unpack_from(">4I", source, source.index(_J2K_SIZE_MARKER) + 8)
        if (bottom - top, right - left) != (runner.rows, runner.columns):
            raise ValueError("The codestream's size differs from the header's.")
        frame = imagecodecs.jpeg2k_decode(source, planar=False)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif b"\xff\xd9" not in source[-256:] and not source.rstrip(b"\0").endswith(b"\xff\xd9"):
        raise ValueError("The codestream is cut short, and libjpeg would fill the rest with grey.")
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        frame = imagecodecs.jpegls_decode(source, out=output_buffer)
    else:
        # Equal input and output colour spaces leave the single RGB conversion to pydicom.
        colour_space = "RGB" if runner.samples_per_pixel == 3 else None
        frame = imagecodecs.jpeg8_decode(
            source, colorspace=colour_space, outcolorspace=colour_space, out=output_buffer
        )
    runner.set_option("bits_allocated", 8 * frame.itemsize)
    runner.set_option("planar_configuration", int(frame.ndim == 3 and frame.shape[-1] != 3))
    return bytearray(frame)


def register_plugin() -> None:
    for syntax in SYNTAXES:
        if syntax not in (uid.JPEG2000MC, uid.JPEG2000MCLossless):
            get_decoder(syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
