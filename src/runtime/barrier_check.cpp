#include "runtime/barrier_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/command_names.h"

namespace anymetal::runtime {

void BarrierCheck::add(const backend::Command& command, std::span<const std::shared_ptr<Allocation>> allocations,
                       std::uint64_t batch) {
  const auto for_each_use = [&](const auto& visit) {
    for (std::size_t i = 0; i < allocations.size(); ++i) {
      const backend::Binding& binding = command.bindings[i];
      if (binding.memory == nullptr) continue;
      const Party party{name_of(command), name_of_binding(command, i), allocations[i], batch, binding.writes};
      const std::uint64_t begin = backend::address_of(binding);
      for (auto& [start, segment] : segments_.cut(begin, begin + binding.size)) visit(party, segment, start - begin);
    }
  };
  for_each_use([&](const Party& party, const Segment& segment, std::uint64_t offset) {
    judge(segment.writer, party, offset);
    if (party.writes) judge(segment.reader, party, offset);
  });
  for_each_use([](const Party& party, Segment& segment, std::uint64_t /*offset*/) {
    (party.writes ? segment.writer : segment.reader) = party;
  });
}

void BarrierCheck::judge(const Party& earlier, const Party& later, std::uint64_t offset) const {
  // The runtime itself orders a new owner of memory after the old one.
  if (earlier.batch <= ordered_ || earlier.allocation.expired()) return;
  const auto action_of = [](const Party& party) {
    return fmt::format("'{}' {} it as '{}'", party.command, party.writes ? "writes" : "reads", party.binding);
  };
  const std::shared_ptr<Allocation> allocation = later.allocation.lock();
  const bool has_name = allocation->slot || !allocation->traits().label.empty();
  suppressions_.raise(
      {.kind = Finding::Kind::MissingBarrier,
       .summary =
           fmt::format("missing barrier between '{}' and '{}', which race on {} from offset {} ({})", earlier.command,
                       later.command, has_name ? allocation->name() : fmt::format("'{}'", later.binding), offset,
                       name_of_hazard(earlier.writes, later.writes)),
       .kernel = std::string(later.command),
       .argument = std::string(later.binding),
       .offset = static_cast<std::int64_t>(offset),
       .sites = {{action_of(earlier)}, {action_of(later)}}});
}

}  // namespace anymetal::runtime
