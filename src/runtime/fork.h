#pragma once

// A forked child has neither our threads nor a usable GPU driver, and our locks may be held for ever.
namespace anymetal::runtime {

/// Makes the functions below notice later forks.
void watch_for_forks();

bool is_forked_child();

/// Throws DeviceError in a forked child.
void require_original_process();

}  // namespace anymetal::runtime
