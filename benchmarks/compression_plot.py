"""Plots answer survival against budget as an SVG file, for compression.py."""

from collections.abc import Iterator, Mapping

Curve = Mapping[float, float]

_COLOURS = ("#0b62a4", "#1a9850", "#d9730d", "#7b3294", "#777777")
_LEFT, _BOTTOM, _WIDTH, _HEIGHT = 60, 320, 420, 300
_WIDEST_SHARE = 0.5


def plot(curves: Mapping[str, Curve]) -> str:
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 370"'
            ' font-family="sans-serif" font-size="13">',
            '<rect width="640" height="370" fill="white"/>',
            *_axes(),
            *_lines(curves),
            "</svg>\n",
        ]
    )


def _point(share: float, survival: float) -> tuple[int, int]:
    return round(_LEFT + _WIDTH * share / _WIDEST_SHARE), round(_BOTTOM - _HEIGHT * survival)


def _axes() -> Iterator[str]:
    for survival in (0, 0.25, 0.5, 0.75, 1):
        x, y = _point(0, survival)
        yield f'<path d="M{x} {y}h{_WIDTH}" stroke="#ddd"/>'
        yield f'<text x="{x - 6}" y="{y + 4}" text-anchor="end">{survival:.2f}</text>'
    for share in (0, 0.1, 0.2, 0.3, 0.4, 0.5):
        x, y = _point(share, 0)
        yield f'<text x="{x}" y="{y + 18}" text-anchor="middle">{share:.0%}</text>'
    x, y = _point(_WIDEST_SHARE / 2, 0.5)
    yield f'<path d="M{x} {_BOTTOM}v-{_HEIGHT}" stroke="#bbb" stroke-dasharray="4"/>'
    yield f'<text x="{x}" y="360" text-anchor="middle">Budget, as a share of the size</text>'
    yield f'<text transform="translate(16 {y}) rotate(-90)" text-anchor="middle">Survival</text>'


def _lines(curves: Mapping[str, Curve]) -> Iterator[str]:
    for at, ((name, curve), colour) in enumerate(zip(curves.items(), _COLOURS, strict=True)):
        points = [_point(*measured) for measured in curve.items()]
        joined = " ".join(f"{x},{y}" for x, y in points)
        yield f'<polyline points="{joined}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in points)
        yield f'<text x="{_LEFT + _WIDTH + 16}" y="{40 + 22 * at}" fill="{colour}">{name}</text>'
