"""`urllib`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import VALUE
from sideeffect.rules.vocabulary import CALL, value

LIBRARY = Library(
    static=Static(
        rules={
            "urllib.parse": {
                "quote quote_plus unquote urljoin urlparse urlsplit": VALUE,
                "urlencode": value(quote_via=CALL),
            }
        }
    )
)
