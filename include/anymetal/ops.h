#pragma once

// Ops run on the calling thread's stream, or become steps of the program being traced. They take tensors with any
// strides. A negative axis counts from the end. docs/ops.md has the rules for types.
#include "anymetal/ops/array.h"
#include "anymetal/ops/attention.h"
#include "anymetal/ops/elementwise.h"
#include "anymetal/ops/matmul.h"
#include "anymetal/ops/norm.h"
#include "anymetal/ops/reduce.h"
#include "anymetal/ops/sample.h"
#include "anymetal/ops/window.h"
#include "anymetal/views.h"
