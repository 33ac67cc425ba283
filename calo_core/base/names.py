"""Users' text as a file name, and cut to the room that a label has."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby

_LONGEST = 120  # bytes; most file systems allow 255
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SEPARATORS = " /\\_.:,;|-"
_WORD_STARTS = re.compile(
    "(?<=[{0}])(?=[^{0}])|(?<=[a-z])(?=[A-Z0-9])".format(re.escape(_SEPARATORS))
)


def file_name(text: str) -> str:
    """`text` without what a file system would read as a folder, a device or a hidden file."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]+', "_", text).strip(". ")
    # The end is kept, since it holds the suffix.
    name = name.encode(errors="replace")[-_LONGEST:].decode(errors="ignore").lstrip(". ")
    return f"_{name}" if _DEVICES.match(name) else name or "data"


def printable(text: str) -> str:
    """`text` with each character that XML forbids written as its escape, such as \\x07."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def channel_label(name: str) -> str:
    """In a sentence or on an axis, a bare number would not read as a channel."""
    return f"Channel {name}" if name.isdigit() else name


def shortened(text: str, longest: int) -> str:
    """One text by itself, cut in the middle. Names that are seen together need `short_names`."""
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}…{text[len(text) - (longest - 1) // 2 :]}"


def short_names(names: Iterable[object], longest: int) -> list[str]:
    """Each name in at most `longest` characters, keeping the part that tells it from the others.

    "Site A / Room 201 / Temperature" among other rooms becomes "…201 / Temperature". Different
    names never get the same label: where their differences don't fit, they are numbered.
    """
    texts = [str(name) for name in names]
    distinct = list(dict.fromkeys(texts))
    labels = {text: text for text in distinct if len(text) <= longest}
    for split in (_WORD_STARTS.split, list):  # whole words if they fit, or else letters
        if len(labels) == len(distinct):
            break
        pieces = [split(text) for text in distinct]
        shared = Counter(piece for name in pieces for piece in set(name))
        for text, name, forks in zip(distinct, pieces, _forks(pieces), strict=True):
            if text not in labels and (label := _around(name, forks, shared, longest)):
                labels[text] = label
    labels |= {text: shortened(text, longest) for text in distinct if text not in labels}
    uses = Counter(labels.values())
    for number, text in enumerate(distinct, 1):
        if uses[labels[text]] > 1 and len(text) > longest:
            labels[text] = f"{shortened(labels[text], longest - len(str(number)) - 2)} #{number}"
    return [labels[text] for text in texts]


def _forks(names: Sequence[Sequence[str]]) -> list[set[int]]:
    """For each name, the pieces at which another name first departs from it: a trie's branches."""
    children: defaultdict[int, dict[str, int]] = defaultdict(dict)
    paths, size = [], 0
    for name in names:
        path = [0]
        for piece in (*name, ""):
            size += 1
            path.append(children[path[-1]].setdefault(piece, size))
        paths.append(path[:-1])
    return [
        {min(place, len(path) - 2) for place, node in enumerate(path) if len(children[node]) > 1}
        for path in paths
    ]


def _around(pieces: Sequence[str], forks: set[int], shared: Counter[str], longest: int) -> str:
    """The `forks`, widened by their rarest neighbours while there is room; "" if they don't fit."""
    text, starts = "".join(pieces), list(accumulate(map(len, pieces), initial=0))
    head, tail = longest // 2, len(text) - (longest - 1) // 2
    if all(starts[fork + 1] <= head or starts[fork] >= tail for fork in forks):
        return shortened(text, longest)

    def label(kept: set[int]) -> str:
        runs = groupby(range(len(pieces)), kept.__contains__)
        return "".join(
            "".join(pieces[place] for place in run).rstrip(_SEPARATORS) if shown else "…"
            for shown, run in runs
        )

    kept = set(forks)
    if len(label(kept)) > longest:
        return ""
    while fitting := [
        place
        for place in {place + side for place in kept for side in (-1, 1)} - kept
        if 0 <= place < len(pieces) and len(label(kept | {place})) <= longest
    ]:
        kept.add(min(fitting, key=lambda place: (shared[pieces[place]], -place)))
    return label(kept)
