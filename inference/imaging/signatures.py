"""Detection of video containers from their leading bytes."""

_MOV_ATOMS = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_PHOTO_BRANDS = (b"heic", b"heix", b"mif1", b"avif")
ASF_HEADER_GUID = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")


def looks_like_video(data: bytes) -> bool:
    if data[4:8] in _MOV_ATOMS:
        return data[8:12] not in _PHOTO_BRANDS
    return data[8:12] == b"AVI " or data.startswith((b"GIF8", b"\x1a\x45\xdf\xa3", ASF_HEADER_GUID))
