"""The form of a recording's data. One front end reads one form."""

import re
from dataclasses import dataclass

from lipnet_visemes.vision.schemes import LIP_POINTS


@dataclass(frozen=True)
class FeatureForm:
    width: int

    def __str__(self) -> str:
        return f"features {self.width} wide"


@dataclass(frozen=True)
class MouthForm:
    height: int
    width: int
    channels: int
    landmarks: int | None = None

    def __str__(self) -> str:
        pictures = f"{self.width}x{self.height} {'grey' if self.channels == 1 else 'colour'} mouths"
        return pictures if self.landmarks is None else f"{pictures} with {self.landmarks} landmarks"


@dataclass(frozen=True)
class FaceForm:
    landmarks: int = LIP_POINTS

    def __str__(self) -> str:
        return "video of a face" + ("" if self.landmarks == LIP_POINTS else f" with {self.landmarks} landmarks")


Form = FeatureForm | MouthForm | FaceForm


def parse_form(text: str) -> Form:
    """A run saves its form in the words of `str`."""
    numbers = list(map(int, re.findall(r"\d+", text)))
    if text.startswith("features"):
        return FeatureForm(*numbers)
    if text.startswith("video"):
        return FaceForm(*numbers)
    width, height, *landmarks = numbers
    return MouthForm(height, width, 1 if "grey" in text else 3, *landmarks)
