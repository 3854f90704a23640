#pragma once

namespace anymetal::metal_emulator {

/// Makes this process, but no forked child, exit with a failure if it leaves violations untaken or objects leaked.
void arm_exit_check();

}  // namespace anymetal::metal_emulator
