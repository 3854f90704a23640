// Shared by the host and MSL.
#ifndef ANYMETAL_OPS_COMMON_WALK_H
#define ANYMETAL_OPS_COMMON_WALK_H

enum { walk_axes = 8, walk_operands = 5 };

// Takes a kernel from the number of a point in a grid to an element offset in each operand. The fastest axis is first.
struct Walk {
  long origins[walk_operands];
  long strides[walk_axes][walk_operands];
  unsigned int extents[walk_axes];
  unsigned int rank;
};

#endif
