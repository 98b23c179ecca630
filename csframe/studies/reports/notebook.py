"""A matplotlib figure that a notebook shows as a picture."""

import io

from matplotlib import figure


class Figure(figure.Figure):
    """A figure that Jupyter displays even if pyplot has not been used, unlike a plain one."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
