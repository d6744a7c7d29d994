"""The answer to a message."""

import re
import secrets

from portal.hl7.reading import CHARSETS, Segment
from portal.hl7.writing import APPLICATION, VERSION, Field, now, segment

ACCEPTED, ERROR, REJECTED = "AA", "AE", "AR"
PLAIN_QUOTES = str.maketrans("“”", '""')


def ack(header: Segment, code: str, text: str) -> bytes:
    """In the version and the character set of the message that it answers."""
    version = header(12) if re.fullmatch(r"2\.\d(\.\d)?", header(12)) else VERSION
    text = text.translate(PLAIN_QUOTES)
    fields: dict[int, Field] = {
        3: header.components(5, 3) if header(5) else APPLICATION,
        4: header.components(6, 3),
        5: header.components(3, 3),
        6: header.components(4, 3),
        7: now(),
        9: ["ACK", header(9, 2), "ACK" if version > "2.3" else ""],
        10: secrets.token_hex(10),
        11: header(11) or "P",
        12: version,
        18: next((name for name, codec in CHARSETS.items() if codec == header.codec), header(18)),
    }
    answer = segment("MSH", fields) + segment("MSA", {1: code, 2: header(10), 3: text[:80]})
    if code != ACCEPTED and version >= "2.5":
        answer += segment("ERR", {3: ["207", "Application error", "HL70357"], 4: "E", 8: text[:250]})
    return answer.encode(header.codec, "replace")
