"""The look that all charts share."""

from functools import cache
from typing import Any

from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY)
# Dashes tell lines apart in black-and-white print.
DASHES = ("-", "--", "-.", ":")

INK = "#22272E"  # observed data and text
GREY = "#6E7781"  # baselines and guides
FAINT = "#E3E6EA"  # the grid

FONT, FONT_POINTS = "DejaVu Sans", 10
THICK = 8  # points, for a bar that stands for one interval, or a dot that must stand out
TALL = 2.8  # inches, for the panel of a chart that has no other


@cache
def settings() -> dict[Any, Any]:
    """Return the Matplotlib settings under which charts are built and rendered."""
    return {
        "font.family": ["sans-serif"],
        "font.sans-serif": [FONT],
        "font.size": FONT_POINTS,
        "text.color": INK,
        # Users' names are text, never formulas.
        "text.parse_math": False,
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "figure.facecolor": "white",
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "axes.facecolor": "white",
        "axes.edgecolor": GREY,
        "axes.labelcolor": INK,
        "axes.labelsize": "medium",
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.axisbelow": True,
        "axes.grid": True,
        "axes.grid.axis": "y",
        "axes.spines.left": False,
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.xmargin": 0.02,
        "axes.titlelocation": "left",
        "axes.titlesize": FONT_POINTS + 1,
        "axes.titleweight": "bold",
        "axes.titley": 1.0,  # A stated height spares measuring every tick label.
        "grid.color": FAINT,
        "xtick.color": GREY,
        "xtick.labelcolor": INK,
        "xtick.labelsize": "medium",
        "ytick.left": False,
        "ytick.labelcolor": INK,
        "ytick.labelsize": "medium",
        "lines.markersize": 4,
        "legend.frameon": False,
        "legend.fontsize": "medium",
        "legend.borderpad": 0,
        "legend.borderaxespad": 0,
        "legend.columnspacing": 1,
        "savefig.bbox": "standard",
        "savefig.dpi": 160,
        "svg.fonttype": "none",
        "svg.hashsalt": "steadycast",  # The same chart gives the same bytes.
    }
