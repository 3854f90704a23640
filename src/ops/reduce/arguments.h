// Shared by the host and MSL.
#ifndef ANYMETAL_OPS_REDUCE_ARGUMENTS_H
#define ANYMETAL_OPS_REDUCE_ARGUMENTS_H

// An argument rather than a function constant, so that one compile serves them all.
enum class Folding : int { FloatSum, FloatProduct, IntegerSum, IntegerProduct, Min, Max, All, Any };

// The walk's operands are the input, the second input and the result. Steps are in elements.
struct ReduceArguments {
  long length;
  long step;
  long second_step;
  long part_length;
  long part_step;  // In the result.
  Folding folding;
  int result_type;
  float divisor;  // Of a sum with a floating result.
};

enum { column_sharers = 8 };

// For matrices whose `length` rows, `step` elements apart, are folded into one. A single column is dense itself. The
// result is [matrices, parts, columns].
struct DenseReduceArguments {
  long matrix_step;
  long length;
  long step;
  long columns;
  long part_length;
  long parts;
  int result_type;
  float divisor;
};

#endif
