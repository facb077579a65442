import pytest
from random_updates import engine_settings

SIZES = {
    "tiny": (3, {}),
    "many tiles": (37, {"cache": 1024, "threads": 3}),
    "large": (301, {"threads": 2}),
}


@pytest.fixture(params=SIZES)
def n(request):
    """The side of a matrix: tiny, above one tile of a miniature cache, and above a real tile."""
    side, settings = SIZES[request.param]
    with engine_settings(**settings):
        yield side
