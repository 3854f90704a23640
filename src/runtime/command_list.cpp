#include "runtime/command_list.h"

#include <utility>

namespace anymetal::runtime {

std::uint32_t CommandList::add(backend::Command command, std::span<const Touch> touches) {
  if (std::exchange(barrier_wanted_, false) || hazards_.is_over_budget()) close_section();
  command.after = edges_for(touches);
  const auto index = static_cast<std::uint32_t>(commands_.size());
  if (!command.after.empty() && command.after.front() >= last_barrier_) {
    ++barriers_;
    last_barrier_ = index;
  }
  commands_.push_back(std::move(command));
  return index;
}

std::vector<std::uint32_t> CommandList::edges_for(std::span<const Touch> touches) {
  std::vector<std::uint32_t> edges;
  if (ordering_.is_derived()) {
    std::optional<std::vector<std::uint32_t>> derived = hazards_.add(touches);
    if (!derived) {
      close_section();
      derived = hazards_.add(touches);
    }
    edges = std::move(derived).value();
    for (std::uint32_t& earlier : edges) earlier += section_start_;
  } else if (ordering_.dispatch == DispatchMode::Serial && !commands_.empty()) {
    edges.push_back(static_cast<std::uint32_t>(commands_.size() - 1));
  }
  if (edges.empty() && floor_) edges.push_back(*floor_);
  return edges;
}

void CommandList::close_section() {
  const auto end = static_cast<std::uint32_t>(commands_.size());
  if (end == section_start_) return;
  std::vector<bool> is_followed(end - section_start_);
  std::vector<std::uint32_t> last_ones;
  for (std::uint32_t index = end; index-- > section_start_;) {
    if (!is_followed[index - section_start_]) last_ones.push_back(index);
    for (const std::uint32_t earlier : commands_[index].after) {
      if (earlier >= section_start_) is_followed[earlier - section_start_] = true;
    }
  }
  if (last_ones.size() > 1) commands_.push_back({.action = backend::Barrier{}, .after = std::move(last_ones)});
  section_start_ = static_cast<std::uint32_t>(commands_.size());
  floor_ = section_start_ - 1;
  hazards_.clear();
}

std::vector<backend::Command> CommandList::take() {
  std::vector<backend::Command> commands = std::move(commands_);
  *this = CommandList(ordering_);
  return commands;
}

}  // namespace anymetal::runtime
