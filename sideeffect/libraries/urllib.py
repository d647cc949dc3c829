"""`urllib`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import VALUE
from sideeffect.rules.vocabulary import CALL, value

LIBRARY = Library(
    static=Static(
        rules={
            "urllib.parse": {
                "parse_qs parse_qsl quote quote_from_bytes quote_plus unquote unquote_plus "
                "unquote_to_bytes urldefrag urljoin urlparse urlsplit urlunparse urlunsplit": VALUE,
                "urlencode": value(quote_via=CALL),
            }
        }
    )
)
