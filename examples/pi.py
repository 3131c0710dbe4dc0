"""Integrates 4 / (1 + x^2) with PyOpenCL, on cruller's first device."""

import numpy as np
import pyopencl as cl
import pyopencl.array

SOURCE = """
kernel void integrate(global double *sums, long first, int steps, double width) {
    long start = first + get_global_id(0) * steps;
    double sum = 0;
    for (int i = 0; i < steps; i++) {
        double x = (start + i + 0.5) * width;
        sum += 4 / (1 + x * x);
    }
    sums[get_global_id(0)] = sum * width;
}
"""
ITEMS, STEPS = 1 << 14, 1 << 10


def part_of_pi(part: int, parts: int) -> float:
    platform = next(platform for platform in cl.get_platforms() if platform.name == "cruller")
    queue = cl.CommandQueue(cl.Context(platform.get_devices()[:1]))
    sums = pyopencl.array.empty(queue, ITEMS, np.float64)
    first, width = np.int64(part * ITEMS * STEPS), np.float64(1 / (parts * ITEMS * STEPS))
    integrate = cl.Program(queue.context, SOURCE).build().integrate
    integrate(queue, (ITEMS,), None, sums.data, first, np.int32(STEPS), width)
    return float(sums.get().sum())


if __name__ == "__main__":
    pi = part_of_pi(0, 1)
    print(pi)
    assert abs(pi - np.pi) < 1e-9
