// Shared by the host and MSL.
#ifndef ANYMETAL_OPS_SAMPLE_ARGUMENTS_H
#define ANYMETAL_OPS_SAMPLE_ARGUMENTS_H

// A logit that lies more than so many temperatures below the largest is left out, as its weight would be subnormal.
enum { sample_depth = 80 };

struct SampleArguments {
  unsigned int length;
  unsigned int top_k;  // From 1 to the length.
  float temperature;   // Above 0.
  float top_p;
};

#endif
