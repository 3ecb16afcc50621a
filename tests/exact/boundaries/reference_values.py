"""Expected regrets from a separate program, which shares no code with the solver, and is not in this project.

It inverted each stay's transform, or summed the whole lattice. The values are rounded to eight digits, and
good to 2e-7.
"""

import math

from pipeline.priors import Beta, Discrete


def root_horizon(failures, horizon):
    return (failures - 0.5) * math.sqrt(horizon / 2.1)


LARGE, SMALL = [10**4, 10**6, 10**9, 10**12, 10**15], [10, 100, 3000]
# KFailure(3) at LARGE
K_FAILURE = {
    Beta(1, 1, c=1): [1241.6, 79280.702, 51278658, 3.7878908e10, 3.0027874e13],
    Beta(1, 1, c=0.6): [2548.2839, 254814.14, 2.54814e08, 2.54814e11, 2.54814e14],
    Beta(1, 3, c=1): [6667.3329, 666667.33, 6.6666667e08, 6.6666667e11, 6.6666667e14],
    Discrete([0.25, 0.75], [0.5, 0.5]): [1250.5, 125000.5, 1.25e08, 1.25e11, 1.25e14],
}
# TwoTarget(3, assumed=Uniform()) at LARGE
TWO_TARGET = {
    Beta(1, 1, c=1): [168.2143, 1672.1629, 52365.239, 1651550.2, 52190173],
    Beta(1, 3, c=1): [6499.0373, 664973.58, 6.6661909e08, 6.6666524e11, 6.6666662e14],
}
# AlphaRate(0.4375) at SMALL
ALPHA_RATE = {
    Beta(1, 1, c=1): [3.2890472, 18.657657, 459.51967],
    Beta(1, 1, c=0.6): [2.4565296, 17.610942, 168.40356],
    Beta(1, 3, c=1): [6.6888894, 48.072638, 838.97301],
    Discrete([0.25, 0.75], [0.5, 0.5]): [1.1793213, 1.5461595, 1.5461903],
}
# Boundary(root_horizon) at SMALL
ROOT_HORIZON = {
    Beta(1, 1, c=1): [3.2920938, 14.936589, 92.638757],
    Beta(1, 1, c=0.6): [2.4902403, 24.991859, 764.51079],
    Beta(1, 3, c=1): [6.7249395, 63.08776, 1975.4395],
    Discrete([0.25, 0.75], [0.5, 0.5]): [1.2114305, 9.4998826, 374.07287],
}
