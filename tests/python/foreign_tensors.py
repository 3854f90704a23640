"""Stand-ins for other libraries' tensors, and a kernel that the host can overtake."""

SLOW_FILL = """
kernel void slow_fill(const device float* x, device float* y, constant uint& rounds,
                      uint i [[thread_position_in_grid]]) {
  uint noise = rounds;
  for (uint round = 0; round < rounds; ++round) noise = (noise ^ (noise >> 7)) * 1664525u + 1013904223u;
  y[i] = noise == 1 ? 0 : x[i] + 7;
}
"""


class Foreign:
    """Shows nothing of an array or tensor but the protocol."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)


class Legacy(Foreign):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__(stream=stream)
