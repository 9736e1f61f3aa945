"""The names and first bytes by which audio files are known."""

from __future__ import annotations

import re

SOUND = (
    ".wav .wave .bwf .rf64 .w64 .flac .ogg .oga .opus .mp1 .mp2 .mp3 .aif .aiff .aifc .au .snd "
    ".caf .sph .nist .voc .ircam .sf .paf .pvf .avr .svx .8svx .sd2 .sds .wve .xi"
)
MEDIA = (
    ".m4a .m4b .mp4 .m4v .mov .3gp .3g2 .3ga .aac .ac3 .amr .awb .wma .wmv .asf .webm .weba .mka "
    ".mkv .avi .flv .mpg .mpeg .mts .m2ts .ogv .spx .wv .ape"
)
# These need PyAV. They often lie beside the data, as a video of it or what it was converted from.
MEDIA_SUFFIXES = frozenset(MEDIA.split())
AUDIO_SUFFIXES = MEDIA_SUFFIXES.union(SOUND.split())
MARK_BYTES = 400
# The groups of containers that only FFmpeg reads have the names of its demuxers.
MARKS = re.compile(
    rb"(?P<wav>(?:RIFF|RF64|BW64)(?:.{4}WAVE|.{,7}\Z)|riff\x2e\x91\xcf\x11)"
    rb"|(?P<nist>NIST)|(?P<ogg>OggS)|(?P<caf>caff)|(?P<other>RIFX|fLaC|FORM|\.snd|ID3[\2-\4]\0)"
    rb"|(?P<mov>.{4}(?:ftyp(?!hei|hev|mif1|avif|crx)|moov|mdat)|\0\0\0\x08(?:wide|free))"
    rb"|(?P<matroska>\x1a\x45\xdf\xa3)|(?P<asf>\x30\x26\xb2\x75\x8e\x66)|(?P<amr>#!AMR)"
    rb"|(?P<avi>RIFF.{4}AVI )|(?P<flv>FLV\x01)|(?P<wv>wvpk)|(?P<ape>MAC .\x0f)"
    rb"|(?P<aac>\xff[\xf0\xf1\xf8\xf9][^\0])|(?P<ac3>\x0b\x77(?!\0\0))|(?P<mpeg>\0\0\x01\xba[!-\x7f])"
    rb"|(?P<mpegts>(?:G[@\0\x1f].{186}){2}G|(?:.{4}G[@\0\x1f].{186}){2}.{4}G)",
    re.DOTALL,
)


def container_of(start: bytes) -> str | None:
    """A group of `MARKS`, from a file's first `MARK_BYTES`."""
    return found.lastgroup if (found := MARKS.match(start)) else None
