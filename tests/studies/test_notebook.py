"""What a notebook is given to show."""

import io

from matplotlib.figure import Figure
from matplotlib.image import imread
from support import loans

import csframe


def test_a_plot_is_a_picture_without_pyplot():
    X, y = loans()
    costs = {"good": {"bad": 1}, "bad": {"good": 5}}
    model = csframe.build("bayes", backend="logistic", cost_matrix=costs, tune=False).fit(X, y)
    result = csframe.evaluate(model, *loans(seed=1))
    for figure in (result.plot(), result.plot_confusion()):
        assert isinstance(figure, Figure)
        assert imread(io.BytesIO(figure._repr_png_())).std() > 0
