"""An SVG that the browser drew, as a PDF."""

import re
import unicodedata

# The Unicode blocks and single symbols that an emoji font supplies.
_EMOJI = re.compile(
    "[\u2300-\u23ff\u24c2\u2600-\u27bf\u2b00-\u2bff\u3030\u303d\u3297\u3299"
    "\U0001f000-\U0001faff\U000fe000-\U000fefff]"
)
_JOINERS = re.compile("[\u200d\u20e3\ufe0f\U000e0020-\U000e007f]")


def svg_to_pdf(svg: bytes) -> bytes:
    """An emoji is written as its name, "[seedling]": vl-convert can't embed a colour font."""
    import vl_convert

    def named(emoji: re.Match[str]) -> str:
        return f"[{unicodedata.name(emoji[0], 'emoji').lower()}]"

    return vl_convert.svg_to_pdf(_EMOJI.sub(named, _JOINERS.sub("", svg.decode())))
