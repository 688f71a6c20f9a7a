"""One DOP853 step for every lane. Each lane holds one orbit with its own time and step, so no orbit affects another."""

import math

import numpy as np

from straystars.galaxy.forces import LANES, PROBE_FIELDS, accelerate, lane_kernel
from straystars.galaxy.tableau import NODES, POSITION_WEIGHTS, STAGES, VELOCITY_WEIGHTS

_VECTORS = "position velocity cloud_before new_velocity fifth_x fifth_v third_x third_v"
_LANE_STATE = np.dtype(
    [
        *PROBE_FIELDS,
        ("stage_pull", "f8", (STAGES, 3, LANES)),
        *((name, "f8", (3, LANES)) for name in _VECTORS.split()),
        *((name, "f8", (LANES,)) for name in ("time", "end", "step", "next_step", "error", "steps")),
        *((name, "i8", (LANES,)) for name in ("orbit", "eventful")),
        ("width", "i8"),  # always LANES; with a constant, the compiler unrolls the loops and no longer vectorises them
    ],
    align=True,
)

_CACHE_LINE = 64
_SAFETY = 0.85
_LONGEST_STEP = 0.7  # of the time to reach the centre, which a step could otherwise leap unawares


def new_lanes() -> np.ndarray:
    """An array of one record of idle lanes, on a cache line's boundary."""
    memory = np.zeros(_LANE_STATE.itemsize + _CACHE_LINE, np.uint8)
    lanes = memory[-memory.ctypes.data % _CACHE_LINE :][: _LANE_STATE.itemsize].view(_LANE_STATE)
    lanes["width"], lanes["orbit"], lanes["position"] = LANES, -1, 1.0
    return lanes


@lane_kernel
def try_step(terms: np.record, lanes: np.record, tolerance: float) -> None:
    """Leave the step's end in `probe`, `new_velocity` and `pull`. It stands where `error` <= 1."""
    position, velocity, step, time = lanes.position, lanes.velocity, lanes.step, lanes.time
    probe, probe_time, pull, stage_pull = lanes.probe, lanes.probe_time, lanes.pull, lanes.stage_pull
    for stage in range(1, STAGES + 1):
        _sum_pulls(lanes, POSITION_WEIGHTS, stage, probe)
        node = NODES[stage]
        for lane in range(lanes.width):
            h = step[lane]
            probe_time[lane] = time[lane] + node * h
            for axis in range(3):
                probe[axis, lane] = position[axis, lane] + h * (node * velocity[axis, lane] + h * probe[axis, lane])
        accelerate(terms, lanes)
        if stage < STAGES:
            for lane in range(lanes.width):
                for axis in range(3):
                    stage_pull[stage, axis, lane] = pull[axis, lane]
    new_velocity = lanes.new_velocity
    _sum_pulls(lanes, VELOCITY_WEIGHTS, np.int64(STAGES), new_velocity)
    for lane in range(lanes.width):
        for axis in range(3):
            new_velocity[axis, lane] = velocity[axis, lane] + step[lane] * new_velocity[axis, lane]
    _judge_step(lanes, tolerance)


@lane_kernel
def take_step(lanes: np.record) -> None:
    """Move the lanes whose step stands to its end, and give every lane its next step."""
    position, velocity, stage_pull, cloud_before = lanes.position, lanes.velocity, lanes.stage_pull, lanes.cloud_before
    probe, new_velocity, pull, cloud = lanes.probe, lanes.new_velocity, lanes.pull, lanes.cloud
    error, time, end, step, next_step = lanes.error, lanes.time, lanes.end, lanes.step, lanes.next_step
    probe_time, steps = lanes.probe_time, lanes.steps
    for lane in range(lanes.width):
        stands = error[lane] <= 1
        for axis in range(3):
            position[axis, lane] = _pick(stands, probe[axis, lane], position[axis, lane])
            velocity[axis, lane] = _pick(stands, new_velocity[axis, lane], velocity[axis, lane])
            stage_pull[0, axis, lane] = _pick(stands, pull[axis, lane], stage_pull[0, axis, lane])
            cloud_before[axis, lane] = _pick(stands, cloud[axis, lane], cloud_before[axis, lane])
        time[lane] = _pick(stands, probe_time[lane], time[lane])
        left = end[lane] - time[lane]
        step[lane] = _pick(next_step[lane] < abs(left), math.copysign(next_step[lane], left), left)
        steps[lane] += 1


@lane_kernel
def _sum_pulls(lanes: np.record, weights: np.ndarray, row: int, total: np.ndarray) -> None:
    """total = sum_j weights[row, j] stage_pull[j], four stages at a time to save loads and stores."""
    pulls = lanes.stage_pull
    for axis in range(3):
        for lane in range(lanes.width):
            total[axis, lane] = 0.0
    for j in range(0, min(row, STAGES), 4):
        first, second, third, fourth = weights[row, j], weights[row, j + 1], weights[row, j + 2], weights[row, j + 3]
        for axis in range(3):
            for lane in range(lanes.width):
                early = first * pulls[j, axis, lane] + second * pulls[j + 1, axis, lane]
                total[axis, lane] += early + third * pulls[j + 2, axis, lane] + fourth * pulls[j + 3, axis, lane]


@lane_kernel
def _judge_step(lanes: np.record, tolerance: float) -> None:
    """Hairer's blend of the two error estimates, relative to the orbit's own radius and speed, and the next step."""
    fifth_x, fifth_v, third_x, third_v = lanes.fifth_x, lanes.fifth_v, lanes.third_x, lanes.third_v
    _sum_pulls(lanes, POSITION_WEIGHTS, np.int64(STAGES + 1), fifth_x)
    _sum_pulls(lanes, VELOCITY_WEIGHTS, np.int64(STAGES + 1), fifth_v)
    _sum_pulls(lanes, POSITION_WEIGHTS, np.int64(STAGES + 2), third_x)
    _sum_pulls(lanes, VELOCITY_WEIGHTS, np.int64(STAGES + 2), third_v)
    position, velocity, probe, new_velocity = lanes.position, lanes.velocity, lanes.probe, lanes.new_velocity
    radius, pull, step, next_step, error = lanes.radius, lanes.pull, lanes.step, lanes.next_step, lanes.error
    eventful = lanes.eventful
    for lane in range(lanes.width):
        h, r = abs(step[lane]), radius[lane]
        speed2 = _dot(new_velocity, new_velocity, lane) + r * math.sqrt(_dot(pull, pull, lane))
        per_x, per_v = (h / r) ** 2, 1 / speed2
        fifth = _dot(fifth_x, fifth_x, lane) * per_x + _dot(fifth_v, fifth_v, lane) * per_v
        third = _dot(third_x, third_x, lane) * per_x + _dot(third_v, third_v, lane) * per_v
        relative = h * fifth / (tolerance * math.sqrt(fifth + 0.01 * third + 1e-300))
        growth = _SAFETY / math.sqrt(math.sqrt(math.sqrt(relative + 1e-5)))
        # A falling star's next step must be shorter than its last; foreseeing that saves most rejections.
        shrinking = r / math.sqrt(_dot(position, position, lane) + 1e-30)
        longest = _LONGEST_STEP * r * math.sqrt(per_v)
        wanted = h * growth * _pick(shrinking < 1, shrinking, 1.0)
        after_failure = h * _pick(growth > 0.2, growth, 0.2)
        next_step[lane] = _pick(relative <= 1, _pick(wanted < longest, wanted, longest), after_failure)
        error[lane] = relative
        crosses = (position[2, lane] > 0) != (probe[2, lane] > 0)
        turns = (_dot(position, velocity, lane) > 0) != (_dot(probe, new_velocity, lane) > 0)
        eventful[lane] = crosses | turns


@lane_kernel
def _dot(first: np.ndarray, second: np.ndarray, lane: int) -> float:
    return first[0, lane] * second[0, lane] + first[1, lane] * second[1, lane] + first[2, lane] * second[2, lane]


@lane_kernel
def _pick(condition: bool, if_true: float, if_false: float) -> float:
    """Both values are read first, so the compiler needs no branch."""
    return if_true if condition else if_false
