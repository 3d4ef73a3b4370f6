"""The stated limits of a request."""

MAX_PIXELS = 120_000_000
MAX_LABELS = 64  # that share an image with no background, or are solved by a paper's method
MAX_OBJECTS = 2_000  # on a background
MAX_LABEL_ID = 65_535
MAX_WORKING_BYTES = 12 * 2**30

MAX_STROKES = 10_000
MAX_STROKE_POINTS = 200_000  # over all strokes
MAX_POLYGON_RINGS = 20_000  # over all polygons
MAX_POLYGON_POINTS = 1_000_000
MAX_POLYGON_LENGTH = 5_000_000  # pixels
MAX_MASK_AREA = 4_000_000_000  # pixels in the boxes around a mask's objects, or around polygons
MAX_DIAMETER = 2_000
MAX_COORDINATE = 1_000_000  # either side of zero: strokes and boxes may run past the image
MAX_BRUSH_AREA = 10_000_000_000  # pixels that the brush sweeps, counting each pass
