"""A picture to check masks by: what arrives, beside what would leave."""

import io

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from endorank.frames.cleaning import clean_pixels
from endorank.frames.decoding import Pixels
from endorank.frames.masks import Mask
from endorank.media.reader import NOT_ENDOSCOPY


def preview_png(pixels: Pixels, masks: tuple[Mask, ...]) -> bytes:
    figure = Figure(figsize=(14, 6), dpi=110, layout="constrained")
    before, after = figure.subplots(1, 2)
    # The axes count in fractions, as masks do.
    before.imshow(pixels, extent=(0, 1, 1, 0), aspect=pixels.shape[0] / pixels.shape[1])
    before.locator_params(nbins=10)
    before.set_title(f"As received. Masks for this device: {len(masks)}")
    for mask in masks:
        size = mask.right - mask.left, mask.bottom - mask.top
        before.add_patch(Rectangle((mask.left, mask.top), *size, fill=False, color="lime", linewidth=2))
    frame = clean_pixels(pixels, masks=masks)
    if frame.is_endoscopy:
        after.imshow(frame.pixels)
        after.set_title("As sent. No name or date may be legible")
    else:
        after.set_title(f"Not sent: it {NOT_ENDOSCOPY}")
    after.set_axis_off()
    out = io.BytesIO()
    figure.savefig(out, format="png")
    return out.getvalue()
