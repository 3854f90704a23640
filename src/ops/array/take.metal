#include "common/elements.metal"
#include "common/walk.metal"

constant int bits_type [[function_constant(0)]];  // The unsigned type with the size of an element.
constant int index_type [[function_constant(1)]];

// One thread for each element of the result. The walk leaves out the axis of `x` that the index chooses.
kernel void take(const device uchar* x, const device uchar* indices, device uchar* out, constant Walk& walk,
                 constant long& extent, constant long& step, constant ulong& missing,
                 uint point [[thread_position_in_grid]]) {
  const Offsets offsets = offsets_at(walk, point);
  long index = load_integer(indices, offsets.of[1], index_type);
  if (index < 0 && index_type != type_uint64) index += extent;
  const bool is_inside = index >= 0 && index < extent;
  const long bits = is_inside ? load_integer(x, offsets.of[0] + index * step, bits_type) : long(missing);
  store_integer(out, offsets.of[2], bits_type, bits);
}
