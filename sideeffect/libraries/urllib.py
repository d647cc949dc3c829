"""`urllib`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OUTPUT, VALUE, pure
from sideeffect.rules.vocabulary import CALL, value

LIBRARY = Library(
    static=Static(
        rules={
            "urllib.parse": {
                "parse_qs parse_qsl quote quote_from_bytes quote_plus unquote unquote_plus "
                "unquote_to_bytes urldefrag urlparse urlsplit urlunparse urlunsplit": VALUE,
                "urljoin": pure(),  # It may give one of its arguments.
                "urlencode": value(quote_via=CALL),
            },
            "urllib.request": {"urlopen": OUTPUT},
        }
    )
)
