"""The promises, from arrays to labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scribblecut.core.methods import BUILT_IN, METHODS
from scribblecut.core.methods.potts import PottsParameters
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.marks import Marks
from scribblecut.engine.potts.lellmann import LELLMANN
from scribblecut.engine.potts.primal_dual import solve_relaxed
from scribblecut.engine.potts.segment import build_problem
from scribblecut.engine.terms.seeds import place_seeds
from tests.engine.scenes import solve, stripes, until
from tests.support.pictures import overlap

every_method = pytest.mark.parametrize("method", BUILT_IN)


def disc(height=120, width=160, radius=30):
    y, x = np.indices((height, width))
    inside = (y - height // 2) ** 2 + (x - width // 2) ** 2 < radius**2
    noise = np.random.default_rng(0).normal(0, 6, (height, width, 3))
    image = np.where(inside[..., None], (200, 70, 60), (60, 120, 80)) + noise
    return image.astype(np.uint8), inside


@every_method
@pytest.mark.parametrize("count", [2, 5, 64])
def test_stripes_are_found(method, count):
    image, marks, truth = stripes(40, 20 * count, count)
    result = solve(image, marks, method)
    assert (result.labels == truth).mean() > 0.96
    assert result.stop_reason == "converged"


@every_method
def test_a_job_repeats_exactly(method):
    image, marks, _ = stripes(90, 130, 4, noise=60)
    first, second = solve(image, marks, method), solve(image, marks, method)
    np.testing.assert_array_equal(first.labels, second.labels)
    assert first.energy == second.energy


@every_method
@pytest.mark.parametrize(
    ("dtype", "scale", "shift"),
    [(np.uint16, 257, 0), (np.uint16, 1, 9000), (np.float32, 1e-30, 0), (np.float32, 1e30, -1e32)],
)
def test_scaling_and_shifting_the_intensities_changes_nothing(method, dtype, scale, shift):
    image, marks, _ = stripes(50, 70, 3, noise=40)
    other = (np.float64(image) * scale + shift).astype(dtype)
    # Rounding may tip a pixel where two labels tie.
    assert (solve(image, marks, method).labels != solve(other, marks, method).labels).sum() <= 2


@every_method
def test_a_box_alone_finds_its_object(method):
    image, inside = disc()
    marks = Marks(np.zeros(inside.shape, np.uint8), 2, (45, 25, 115, 95), 1, 0)
    assert overlap(solve(image, marks, method).labels == 1, inside) > 0.95


@every_method
@pytest.mark.parametrize("box", [None, (0, 0, 160, 120)])
def test_the_border_stands_for_a_background_that_has_no_pixel(method, box):
    image, inside = disc()
    pixels = np.zeros(inside.shape, np.uint8)
    pixels[58:62, 78:82] = 2
    marks = Marks(pixels, 2, box, box and 1, 0)
    assert overlap(solve(image, marks, method).labels == 1, inside) > 0.95


@every_method
@settings(max_examples=80, derandomize=True, deadline=None)
@given(data=st.data())
def test_marks_and_boxes_are_obeyed_whatever_the_image(method, data):
    height, width = data.draw(st.integers(1, 50)), data.draw(st.integers(1, 50))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    contrast = data.draw(st.sampled_from([0, 1e-44, 1, 3e38]))
    image = np.float32(rng.uniform(-contrast, contrast, (height, width, 3)))
    density = data.draw(st.sampled_from([0.02, 0.5, 1]))
    pixels = np.uint8(rng.integers(1, 6, (height, width)) * (rng.random((height, width)) < density))
    pixels[0, 0] = 1
    ids = np.union1d(pixels, [0])
    pixels, count = np.uint8(np.searchsorted(ids, pixels)), len(ids) - 1
    outside = np.zeros(pixels.shape, bool)
    if data.draw(st.booleans()):
        x0, y0 = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
        x1, y1 = data.draw(st.integers(x0 + 1, width)), data.draw(st.integers(y0 + 1, height))
        marks = Marks(pixels, count + 2, (x0, y0, x1, y1), count, count + 1)
        outside = pixels == 0
        outside[y0:y1, x0:x1] = False
    else:
        marks = Marks(pixels, max(count, 2), background=1 if count == 1 else None)
    result = solve(image, marks, method)
    np.testing.assert_array_equal(result.labels[pixels > 0], pixels[pixels > 0] - 1)
    if METHODS[method].corrects:  # Each marked label is an object, which no other's box bounds.
        assert (result.labels[outside] != marks.box_label).all()
    else:
        assert (result.labels[outside] == marks.background).all()
    assert result.labels.max() < marks.count
    assert result.energy is None or np.isfinite(result.energy)


@pytest.mark.parametrize(
    "name", ["smoothness", "edge_sensitivity", "colour_bandwidth", "spatial_bandwidth"]
)
@pytest.mark.parametrize("end", ["low", "high"])
def test_each_end_of_a_parameters_range_gives_a_finite_answer(name, end):
    image, marks, _ = stripes(40, 60, 3)
    value = METHODS["lellmann"].parameters.__dataclass_fields__[name].metadata[end]
    result = solve(image, marks, "lellmann", **{name: value})
    assert np.isfinite([result.energy, result.gap]).all()
    assert set(np.unique(result.labels)) == {0, 1, 2}


@every_method
def test_a_click_on_a_small_part_adds_to_what_its_box_finds(method):
    image, inside = disc()
    image[58:63, 108:114] = 250, 250, 40
    pixels = np.zeros(inside.shape, np.uint8)
    pixels[60, 111] = 2
    marks = Marks(pixels, 2, (45, 25, 115, 95), 1, 0)
    assert overlap(solve(image, marks, method).labels == 1, inside) > 0.93


def test_the_costs_alone_hold_a_lone_mark_against_its_surroundings():
    image, marks, _ = stripes(40, 60, 2)
    marks.pixels[3, 5] = 2
    problem = build_problem(load_backend("cpu"), image, place_seeds(marks), 2, PottsParameters())
    assert solve_relaxed(LELLMANN, problem, until(1e-3, 1000)).labels[3, 5] == 1
