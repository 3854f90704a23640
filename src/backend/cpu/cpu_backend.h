#pragma once

#include "backend/registry.h"
#include "support/thread_pool.h"

namespace anymetal::cpu {

/// What a native command gets on the CPU. The command does its work before it returns.
struct NativeContext : backend::NativeContext {
  ThreadPool& pool;
};

backend::Driver driver();

}  // namespace anymetal::cpu
