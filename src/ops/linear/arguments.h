// Shared by the host, MSL and CUDA.
#ifndef ANYMETAL_OPS_LINEAR_ARGUMENTS_H
#define ANYMETAL_OPS_LINEAR_ARGUMENTS_H

struct LinearArguments {
  unsigned int tokens;
  unsigned int rows;
  unsigned int columns;
  float epsilon;
};

#endif
