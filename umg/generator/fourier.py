"""A generator that learns nothing: it swaps low-frequency amplitudes (Yang & Soatto, 2020)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from umg.generator.interface import Alphas, Generator, Levels
from umg.prints.reading import Grey
from umg.settings import validated


class FourierGenerator(Generator):
    """The phases, which place the ridges, stay the content's."""

    @validated
    def __init__(self, radius: Annotated[float, Field(gt=0, le=1)] = 0.06) -> None:
        self.radius = radius  # in cycles a pixel; ridges lie at about 0.11

    def restyle(self, content: Grey, style: Grey, alphas: Alphas, seed: int) -> Levels:
        height, width = content.shape[1:]
        is_low = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) <= self.radius
        spectrum = np.fft.rfft2(content)
        own, other = np.abs(spectrum), np.abs(np.fft.rfft2(style))
        moved = (own + alphas[:, None, None] * is_low * (other - own)).clip(0)
        return np.fft.irfft2(moved * np.exp(1j * np.angle(spectrum)), (height, width))
