#include "weights/matrix.metal"

// One thread per column and id. A negative id is a large unsigned one.
kernel void embedding(const device uchar* values, const device half* scales, const device uint* ids, device float* out,
                      constant uint& rows, constant uint& columns, uint2 position [[thread_position_in_grid]]) {
  const MatrixRow matrix = {values, scales, weight_format, columns, ids[position.y]};
  out[ulong(position.y) * columns + position.x] = matrix.row < rows ? weight_at(matrix, position.x) : NAN;
}
