"""An output directory with one PNG for each input file of a command."""

from pathlib import Path, PurePosixPath
from typing import Any

import click
import imagecodecs
from numpy.typing import NDArray


class ImageDirectory:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.used_names: set[str] = set()

    def write(self, source_name: str, pixels: NDArray[Any]) -> Path:
        """Write `pixels` as `<file name>.png`, with a numeric suffix if that name is already used."""
        name = stem = PurePosixPath(source_name).name
        copy_count = 1
        while name in self.used_names:
            copy_count += 1
            name = f"{stem}-{copy_count}"
        self.used_names.add(name)
        path = self.directory / f"{name}.png"
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            path.write_bytes(imagecodecs.png_encode(pixels.copy(), level=1))
        except OSError as error:
            raise click.ClickException(f"Cannot write into {self.directory}: {error.strerror}.") from None
        return path
