// Shared by the host and MSL.
#ifndef ANYMETAL_OPS_MATMUL_ARGUMENTS_H
#define ANYMETAL_OPS_MATMUL_ARGUMENTS_H

// The walk is over tiles of the result. Its operands are the two inputs, the result, and how many rows and how many
// columns there are from the tile's first on. Steps are in elements.
struct MatmulArguments {
  long depth;
  long a_row_step;
  long a_depth_step;
  long b_column_step;
  long b_depth_step;
  long out_row_step;
  long out_column_step;
  int result_type;
  float scale;
};

#endif
