import io

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.image import imread

from steadycast.charts import fonts
from steadycast.charts.figure import new_chart, render

RARE = "\U00020b9f"  # a Han character that only this test draws


def save_font(path):
    """Write a font whose only character is a solid square."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in (0, 1000), (1000, 1000), (1000, 0):
        pen.lineTo(corner)
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "square"])
    font.setupCharacterMap({ord(RARE): "square"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 0)})
    font.setupHorizontalHeader(ascent=1000, descent=0)
    font.setupNameTable({"familyName": "Squares", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)


def ink(title):
    with new_chart() as chart:
        chart.axes[0].set_title(title)
    return (imread(io.BytesIO(render(chart, "png")))[..., 0] < 0.5).sum()


def test_any_installed_font_draws_what_the_usual_one_lacks(tmp_path, monkeypatch, caplog):
    save_font(tmp_path / "squares.ttf")
    (tmp_path / "broken.ttf").write_bytes(b"no font")
    monkeypatch.setattr(fonts, "_installed", lambda: sorted(map(str, tmp_path.iterdir())))

    square = ink("a" + RARE * 2) - ink("a" + RARE)

    side = 11 / 72 * 160  # a title's points, in pixels
    assert 0.9 * side**2 < square < 1.1 * side**2
    assert not caplog.records
