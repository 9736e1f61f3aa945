"""Image files as shades of grey."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from pyhmmk.errors import InputError
from pyhmmk.files.reading import read_input

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "JPEG2000")
MOST_PIXELS = 80_000_000
TOO_LARGE = f"the image has over {MOST_PIXELS:,} pixels; scale it down"


def read_image(path: str) -> Image.Image:
    """With 8 bits a pixel, and turned as its EXIF data says."""
    # Pillow asks for as many bytes as a header claims, and a real file would allocate them all.
    with io.BytesIO(read_input(path)) as stream:
        try:
            image = Image.open(stream, formats=FORMATS)
            if image.width * image.height > MOST_PIXELS:
                raise InputError(TOO_LARGE)
            if image.format == "TIFF" and getattr(image, "is_animated", False):
                raise InputError("the file holds several images; save each as a file of its own")
            return _grey(ImageOps.exif_transpose(image))
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            cause = TOO_LARGE
        except UnidentifiedImageError:
            cause = "not a PNG, JPEG, TIFF, BMP or WebP image"
        except InputError as error:
            cause = str(error)
        except (OSError, ValueError, SyntaxError, TypeError, OverflowError) as error:
            cause = f"the image is damaged ({error})"  # Pillow raises all of these
    raise InputError(f"{path}: {cause}")


def _grey(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        return Image.fromarray((values / max(values.max(), 1e-9) * 255).astype(np.uint8))
    if not image.has_transparency_data:
        return image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    grey, alpha = image.convert("RGBA").convert("LA").split()
    opacity = np.asarray(alpha)
    if not len(shown := np.asarray(grey)[opacity > opacity.max() // 2]):
        return Image.new("L", image.size, 255)
    if np.ptp(shown) < 16:  # ink of one colour, with no paper
        return ImageOps.invert(alpha)
    paper = int(np.median(shown)) if len(shown) > opacity.size / 4 else 255
    return Image.composite(grey, Image.new("L", image.size, paper), alpha)
