"""Pictures for the model. Each is drawn again, since one that a provider refuses would fail every later request."""

import base64
import io
import warnings

from PIL import Image, ImageOps

from overnight.models.types import Picture

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
MAX_PIXELS = 40_000_000
_LONGEST_SIDE = 1568
# Providers limit a request to some tens of megabytes, and a conversation holds dozens of pictures.
_MAX_SENT_BYTES = 300_000


def prepare(data: bytes) -> tuple[Picture, str]:
    """The picture, and its size in words. Raises `ValueError` with the reason."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")) as opened,
        ):
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            original = ImageOps.exif_transpose(opened).convert("RGBA")
    except Image.DecompressionBombError:
        raise ValueError(f"it has over {MAX_PIXELS:,} pixels; make it smaller") from None
    except (OSError, SyntaxError, ValueError):
        raise ValueError("it is not a whole PNG, JPEG, GIF or WebP file") from None
    size = f"{original.width}x{original.height}"
    original.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture = Image.new("RGB", original.size, "white")
    picture.paste(original, mask=original)
    kind, encoded = "png", _encoded(picture, "png")
    while len(encoded) > _MAX_SENT_BYTES:
        if kind == "jpeg":
            picture.thumbnail((max(picture.size) * 4 // 5,) * 2)
        kind, encoded = "jpeg", _encoded(picture, "jpeg")
    shown = f"{picture.width}x{picture.height}"
    return Picture(
        f"image/{kind}", base64.b64encode(encoded).decode()
    ), size if shown == size else f"{size}, shown at {shown}"


def _encoded(picture: Image.Image, kind: str) -> bytes:
    picture.save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()
