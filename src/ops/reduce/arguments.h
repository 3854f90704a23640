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

#endif
