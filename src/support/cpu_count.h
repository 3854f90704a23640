#pragma once

namespace anymetal {

/// How many threads this process can run at once, under its affinity mask and its cgroup's quota.
unsigned usable_cpu_count();

}  // namespace anymetal
