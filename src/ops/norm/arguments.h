// Shared by the host and MSL. Steps are along a row, in elements.
#ifndef ANYMETAL_OPS_NORM_ARGUMENTS_H
#define ANYMETAL_OPS_NORM_ARGUMENTS_H

enum { most_held_quads = 8 };

// The walk's operands are the input, the mask, the result, and how many elements of the row are visible.
struct SoftmaxArguments {
  long length;
  long step;
  long mask_step;
  long out_step;
  // Scores are held times `shrink`, a power of two that keeps the scale and the mask from overflowing them.
  float shrink;
  float shrunk_scale;
  float gain;  // What a row adds up to.
};

// The walk's operands are the input, the weight, the bias and the result.
struct NormArguments {
  long length;
  long step;
  long weight_step;
  long bias_step;
  long out_step;
  float epsilon;
  int subtracts_mean;
};

#endif
