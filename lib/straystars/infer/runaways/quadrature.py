"""Each star's distance as a few nodes, placed where its posterior lies, over which it is integrated out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from straystars.infer.runaways.densities import LANES, Populations
from straystars.infer.runaways.distance_grid import Nodes, distance_grid
from straystars.infer.runaways.motions import Motions

_CELLS_A_NODE = 8
# Cells are even in the normal score of the posterior's square root, which unlike the posterior itself fills the valley
# between two peaks. For a normal posterior they reach 4.8 deviations.
_CELL_QUANTILES = ndtr(np.linspace(-3.4, 3.4, _CELLS_A_NODE * LANES + 1))
_GALAXY_STRETCH, _GREATEST_CHANGE = 1.07, 0.3  # the latter of a posterior, in total variation
_CENTRAL_RAD, _CENTRAL_WIDTH = 0.06, 0.1  # the peak of a poor distance this near the centre can slip through the grid
_FINE_SCORES = np.linspace(-8, 8, 512 * LANES)
_STARS_A_BLOCK = 4096


@dataclass(frozen=True)
class Cells:
    """Some stars' ranges of ln(distance), each cut into cells. A quadrature takes one cell in every `stride`."""

    stars: np.ndarray
    motions: Motions
    edges: np.ndarray
    stride: int
    sun_radius_kpc: float | None = None  # as in Nodes

    def nodes(self, rng: np.random.Generator) -> Nodes:
        """The trapezoid rule, shifted at random for each star.

        That makes each star's integral unbiased, so its small error shrinks with more stars as the posterior does.
        """
        rows = np.arange(len(self.stars))
        first, along = rng.integers(self.stride, size=len(rows)), rng.random((len(rows), 1))
        low, high = (
            edges.reshape(len(rows), -1, self.stride)[rows, :, first]
            for edges in (self.edges[:, :-1], self.edges[:, 1:])
        )
        return Nodes(self.motions, low + along * (high - low), high - low, self.sun_radius_kpc)

    def draw_kpc(self, populations: Populations, index: int, rng: np.random.Generator) -> np.ndarray:
        """One distance of each star, under one value of the population."""
        nodes = self.nodes(rng).placed(populations, index)
        below = nodes.masses(populations, index).cumsum(axis=1)
        chosen = np.argmax(below > rng.random((len(below), 1)) * below[:, -1:], axis=1)
        return nodes.distance_kpc[np.arange(len(below)), chosen]


def cut_into_cells(motions: Motions, population: Populations) -> list[Cells]:
    """Every star's cells, for populations near this one, in blocks that stay in the processor's cache."""
    blocks = []
    for stars in np.array_split(np.arange(len(motions.weight)), len(motions.weight) // _STARS_A_BLOCK + 1):
        some = motions.rows(stars)
        log_grid, log_density = distance_grid(some, population)
        is_moved = _moves_with_the_centre(some, population, log_grid, log_density)
        edges = _edges(log_grid[~is_moved], log_density[~is_moved])
        blocks.append(Cells(stars[~is_moved], some.rows(~is_moved), edges, _CELLS_A_NODE))
        moved = some.rows(is_moved)
        edges = _edges(*distance_grid(moved, population, _FINE_SCORES))
        blocks.append(Cells(stars[is_moved], moved, edges, 1, population.solar[0, 1]))
    return [block for block in blocks if len(block.stars)]


def _moves_with_the_centre(
    motions: Motions, population: Populations, log_grid: np.ndarray, log_density: np.ndarray
) -> np.ndarray:
    """Whether rotation fixes a distance so sharply that its peak would leave its cells as the Sun's radius changes."""
    stretched = population._replace(solar=population.solar * [_GALAXY_STRETCH, _GALAXY_STRETCH, 1, 1, 1])
    before, after = (_below(log_grid, np.exp(each)) for each in (log_density, distance_grid(motions, stretched)[1]))
    is_central = (np.cos(motions.longitude_rad) > np.cos(_CENTRAL_RAD)) & (motions.rough_width > _CENTRAL_WIDTH)
    is_central &= log_grid[:, -1] > np.log(population.solar[0, 1])
    return is_central | (np.abs(np.diff(after - before)).sum(axis=1) / 2 > _GREATEST_CHANGE)


def _edges(log_grid: np.ndarray, log_density: np.ndarray) -> np.ndarray:
    rows = zip(_below(log_grid, np.exp(log_density / 2)), log_grid, strict=True)
    return np.array([np.interp(_CELL_QUANTILES, *row) for row in rows])


def _below(grid: np.ndarray, density: np.ndarray) -> np.ndarray:
    """The cumulative distribution along each row."""
    below = np.cumsum((density[:, 1:] + density[:, :-1]) * np.diff(grid), axis=1)
    return np.pad(below / below[:, -1:], ((0, 0), (1, 0)))
