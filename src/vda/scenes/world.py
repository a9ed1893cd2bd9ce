"""What a scene holds, and how it looks."""

import math
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw

SIDE = 64  # pixels
RADII = {"small": 6, "large": 10}
COLORS = {
    "red": (220, 50, 47),
    "green": (60, 170, 70),
    "blue": (50, 100, 230),
    "yellow": (235, 210, 50),
    "purple": (160, 70, 200),
    "white": (240, 240, 240),
}
_STAR = [(math.pi * point / 5, 0.45 if point % 2 else 1.1) for point in range(10)]
OUTLINES = {  # polygons of about unit radius
    "circle": [
        (math.cos(step * math.pi / 16), math.sin(step * math.pi / 16)) for step in range(32)
    ],
    "square": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    "triangle": [(0.0, -1.0), (1.0, 1.0), (-1.0, 1.0)],
    "star": [(radius * math.sin(angle), -radius * math.cos(angle)) for angle, radius in _STAR],
}
VALUES = {
    "color": list(COLORS),
    "shape": list(OUTLINES),
    "size": list(RADII),
    "side": ["left", "right"],
    "count": [str(count) for count in range(6)],
    "truth": ["yes", "no"],
}
CLASSES = [f"{color} {shape}" for color in COLORS for shape in OUTLINES]


class Thing(NamedTuple):
    shape: str
    color: str
    size: str
    x: int
    y: int

    @property
    def side(self) -> str:
        return "left" if self.x < SIDE / 2 else "right"

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x, y, width and height, as in COCO."""
        radius = RADII[self.size]
        return self.x - radius, self.y - radius, 2 * radius, 2 * radius


Scene = list[Thing]


def compose(random: Random) -> Scene:
    """Two to five things that do not touch, each clearly on one side."""
    scene: Scene = []
    wanted = random.randint(2, 5)
    for _ in range(200):
        shape, color, size = (random.choice(VALUES[kind]) for kind in ("shape", "color", "size"))
        radius = RADII[size]
        x, y = (random.randint(radius, SIDE - radius) for _ in "xy")
        apart = all(max(abs(x - t.x), abs(y - t.y)) > radius + RADII[t.size] for t in scene)
        if apart and abs(x - SIDE / 2) > SIDE / 12:
            scene.append(Thing(shape, color, size, x, y))
        if len(scene) == wanted:
            break
    return scene


def names(scene: Scene) -> list[tuple[str, Thing, str]]:
    """(name, thing, the attribute that the name reveals) for things that one word identifies."""
    return [
        (name, thing, attribute)
        for thing in scene
        for attribute, name in (("shape", thing.shape), ("color", f"{thing.color} object"))
        if count(scene, attribute, getattr(thing, attribute)) == 1
    ]


def count(scene: Scene, attribute: str, value: str) -> int:
    return sum(getattr(thing, attribute) == value for thing in scene)


def paint(scene: Scene, random: Random) -> Image.Image:
    zoom = 3  # drawn large and reduced, for smooth edges
    picture = Image.new("RGB", (SIDE * zoom,) * 2, tuple(random.randint(20, 70) for _ in "rgb"))
    pen = ImageDraw.Draw(picture)
    for thing in scene:
        radius = RADII[thing.size]
        outline = OUTLINES[thing.shape]
        points = [
            (zoom * (thing.x + radius * x), zoom * (thing.y + radius * y)) for x, y in outline
        ]
        pen.polygon(points, tuple(value + random.randint(-15, 15) for value in COLORS[thing.color]))
    return picture.reduce(zoom)
