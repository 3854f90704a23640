// Copies and fills that a device's own commands cannot do. A unit is the widest type that the ranges' alignment allows.
#include <metal_stdlib>
using namespace metal;

struct Transfer {
  ulong units;
  uint pattern;
};

template <typename Unit>
kernel void copy(const device Unit* source, device Unit* target, constant Transfer& transfer,
                 uint first [[thread_position_in_grid]], uint step [[threads_per_grid]]) {
  for (ulong i = first; i < transfer.units; i += step) target[i] = source[i];
}

template [[host_name("copy_1")]] kernel void copy<uchar>(const device uchar*, device uchar*, constant Transfer&, uint,
                                                         uint);
template [[host_name("copy_16")]] kernel void copy<uint4>(const device uint4*, device uint4*, constant Transfer&, uint,
                                                          uint);

kernel void fill_1(device uchar* target, constant Transfer& transfer, uint first [[thread_position_in_grid]],
                   uint step [[threads_per_grid]]) {
  for (ulong i = first; i < transfer.units; i += step) target[i] = uchar(transfer.pattern >> (i % 4 * 8));
}

kernel void fill_16(device uint4* target, constant Transfer& transfer, uint first [[thread_position_in_grid]],
                    uint step [[threads_per_grid]]) {
  for (ulong i = first; i < transfer.units; i += step) target[i] = uint4(transfer.pattern);
}
