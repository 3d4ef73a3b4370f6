"""The cache of what depends on an image alone."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from scribblecut.engine.cache import ImageCache, digest

IMAGE = np.arange(48, dtype=np.uint16).reshape(4, 4, 3)
SIZE = 100_000


def fetch(cache, key, image=IMAGE, size=SIZE):
    return cache.fetch(image, key, lambda: np.zeros(size, np.uint8))


def test_a_value_is_found_by_the_images_content_and_the_key():
    cache = ImageCache(10 * SIZE)
    first = fetch(cache, "a")
    assert fetch(cache, "a", np.asfortranarray(IMAGE)) is first
    assert fetch(cache, "b") is not first
    assert fetch(cache, "a", IMAGE + 1) is not first


def test_shape_type_and_every_value_count_in_the_digest():
    changed = IMAGE.copy()
    changed[-1, -1, -1] += 1
    images = IMAGE, changed, IMAGE.reshape(2, 8, 3), IMAGE.view(np.int16)
    assert len({digest(image) for image in images}) == len(images)


def test_the_least_recently_used_value_goes_first():
    cache = ImageCache(int(2.5 * SIZE))
    a, b = fetch(cache, "a"), fetch(cache, "b")
    fetch(cache, "a")
    fetch(cache, "c")
    assert fetch(cache, "a") is a
    assert fetch(cache, "b") is not b


def test_a_value_too_large_to_keep_is_returned_and_evicts_nothing():
    cache = ImageCache(2 * SIZE)
    small = fetch(cache, "small")
    assert len(fetch(cache, "large", size=3 * SIZE)) == 3 * SIZE
    assert fetch(cache, "small") is small


def test_empty_values_cannot_pile_up():
    cache = ImageCache(SIZE)
    values = [fetch(cache, key, size=0) for key in range(1000)]
    assert fetch(cache, 0, size=0) is not values[0]


def test_clearing_forgets_everything():
    cache = ImageCache(10 * SIZE)
    first = fetch(cache, "a")
    cache.clear()
    assert cache.nbytes == 0
    assert fetch(cache, "a") is not first


def test_threads_get_their_own_values_and_keep_the_bound():
    cache = ImageCache(3 * SIZE)

    def work(turn):
        return cache.fetch(IMAGE, turn % 7, lambda: np.full(SIZE, turn % 7, np.uint8))[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1000))) == [turn % 7 for turn in range(1000)]
    assert 2 * SIZE <= cache.nbytes <= 3 * SIZE
