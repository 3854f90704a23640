#include "runtime/block.h"

#include <algorithm>

#include "runtime/device_state.h"

namespace anymetal::runtime {

bool Block::is_idle(const StreamState* except_on) const {
  const auto has_ended = [&](const Use& use) {
    return use.stream == nullptr || use.stream == except_on || use.stream->ended(use.batch);
  };
  return has_ended(writer) && std::all_of(readers.begin(), readers.end(), has_ended);
}

Allocation::~Allocation() {
  device_.release(std::move(block_));
}

}  // namespace anymetal::runtime
