"""What each choice of scheme and key withstands, in plain words. docs/scrambling.md has the measurements."""

_SHARED = (
    "With one shared key, this withstands only a casual look. Anyone who intercepts a few hundred of the "
    "pictures, or a few with their originals, can recover them all without the key."
)
_OWN = "A key for each picture stops an interceptor from learning one key that opens them all."
_OUTLINES = "But each picture still shows its outlines to anyone who inverts its light values."
_STILL = {
    "pe": _OUTLINES,
    "random-pe": _OUTLINES,
    "le": "But a blurred grey copy of each picture can be made from that picture alone.",
    "ele": "Gantlet's attacks recover no picture, but its overall tone shows.",
    "etc": "But blocks keep their content, and a jigsaw solver joins some or all of them: the larger, the more.",
}
_RECOGNISED = "Whoever holds an original can tell which scrambled picture it became."
_KEPT = {  # By scheme, and whether each picture has its own key: the percentage of a classifier's gain over chance.
    ("pe", False): 93,
    ("le", False): 91,
    ("ele", False): 59,
    ("etc", False): 80,
    ("pe", True): 82,
    ("random-pe", True): 85,
    ("le", True): 40,
    ("ele", True): 6,
    ("etc", True): 24,
}


def advice(scheme: str, per_image: bool) -> list[str]:
    kept = _KEPT[scheme, per_image]
    cost = f"Cost: on small photographs, a classifier kept about {kept}% of its accuracy above chance."
    return [
        "Guarantee: none. Scrambling is not encryption: if no model needs to read the pictures, encrypt them.",
        f"{_OWN} {_STILL[scheme]} {_RECOGNISED}" if per_image else _SHARED,
        cost + " Other schemes and --shared-key keep more, and hide less." * (kept < 50),
    ]
