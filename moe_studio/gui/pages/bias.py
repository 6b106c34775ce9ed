"""The Bias page, which decomposes the error of a committee into bias, variance and noise."""

from moe_studio.gui.pages.study import StudyPage


class BiasPage(StudyPage):
    """Displays the study's settings as a form."""

    introduction = (
        "The expected squared error is the sum of three terms. Squared bias is the error of the "
        "mean prediction over all training sets. Variance is how far the prediction from one "
        "training set strays from that mean. Noise is the error that no model can avoid. The study "
        "measures how the terms change as members are added to a committee."
    )


PAGE_CLASS = BiasPage
