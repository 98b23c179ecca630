"""A matplotlib figure that a notebook shows as a picture."""

import io

from matplotlib import figure


class Figure(figure.Figure):
    """Jupyter draws a plain figure only after pyplot has made one, and csframe avoids pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
