"""Gives tests the figures of the reports that they write, and avoids drawing repeats."""

import html
import re


class Pictures:
    """Wraps the function that turns a report's figure into an image.

    Drawing takes two thirds of a report's time. So a figure with the titles, labels and scales of
    one that this process has drawn only has its ticks and colours worked out, which is where other
    data can make drawing fail. After `forget`, every figure is drawn again.
    """

    def __init__(self, embed):
        self._embed, self._drawn, self.figures = embed, set(), []

    def __call__(self, figure):
        self.figures.append(figure)
        if (kind := _kind_of(figure)) not in self._drawn:
            self._drawn.add(kind)
            return self._embed(figure)
        for axes in figure.axes:
            axes.xaxis.get_majorticklocs()
            axes.yaxis.get_majorticklocs()
            for image in axes.images:
                image.norm(image.get_array())
        return "data:image/png;base64,"

    def forget(self):
        self._drawn.clear()


def _kind_of(figure):
    words = [
        (
            axes.get_title(),
            axes.get_xlabel(),
            axes.get_ylabel(),
            axes.get_xscale(),
            axes.get_yscale(),
        )
        for axes in figure.axes
    ]
    return re.sub(r"\d+", "", repr(words))


def panel(figures, text):
    """The first axes that have this title, or this label on y."""
    found = [
        x for figure in figures for x in figure.axes if text in (x.get_title(), x.get_ylabel())
    ]
    assert found, f"No panel is called {text!r}."
    return found[0]


def curve(axes, label):
    """The x and y of the line, or of the error bars' points, that the legend calls `label`."""
    handles, labels = axes.get_legend_handles_labels()
    handle = handles[labels.index(label)]
    return getattr(handle, "lines", [handle])[0].get_xydata().T


def table_rows(page):
    """The cells of each row of the page's tables, as text."""
    rows = re.findall(r"<tr.*?</tr>", html.unescape(page), re.DOTALL)
    return [re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row) for row in rows]
