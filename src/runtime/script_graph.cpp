// How a script is drawn.
#include <fmt/core.h>

#include <set>

#include "runtime/command_names.h"
#include "runtime/script.h"

namespace anymetal::runtime {
namespace {

/// For a label in Graphviz's language, which reads HTML entities there.
std::string dot_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
  }
  return escaped;
}

}  // namespace

std::vector<Touch> Script::recorded_touches(const Entry& entry, bool whole) const {
  std::vector<Touch> touches(entry.resources.size());
  for (std::size_t i = 0; i < touches.size(); ++i) {
    if (entry.resources[i] == no_resource) continue;
    const Allocation& allocation = *resources_[entry.resources[i]].allocation;
    const backend::Binding& binding = entry.command.bindings[i];
    // Imports may overlap, and only their addresses show it.
    const std::uint64_t address = allocation.address();
    const std::uint64_t begin = address + (whole ? allocation.offset() : binding.offset);
    touches[i] = {address == 0 ? &allocation : nullptr,
                  {begin, begin + (whole ? allocation.size() : binding.size)},
                  binding.writes};
  }
  return touches;
}

std::string Script::edge_label(const Entry& earlier, const Entry& later) const {
  const bool whole = ordering_.hazards == Hazards::Buffers;
  const std::vector<Touch> before = recorded_touches(earlier, whole);
  const std::vector<Touch> after = recorded_touches(later, whole);
  std::set<std::string> hazards;
  for (const Touch& first : before) {
    for (std::size_t i = 0; i < after.size(); ++i) {
      const Touch& second = after[i];
      if (first.space != second.space || !first.range.overlaps(second.range) || !(first.writes || second.writes)) {
        continue;
      }
      const Allocation& allocation = *resources_[later.resources[i]].allocation;
      const std::string name = allocation.slot ? allocation.name() : allocation.traits().label;
      hazards.insert(fmt::format("{}: {}", name_of_hazard(first.writes, second.writes),
                                 dot_text(name.empty() ? name_of_binding(later.command, i) : name)));
    }
  }
  std::string label;
  for (const std::string& hazard : hazards) label += (label.empty() ? "" : "\\n") + hazard;
  return label;
}

std::string Script::to_dot() const {
  CommandList list(ordering_);
  std::vector<const Entry*> entry_of;  // Null for a barrier that the list added.
  for (const Entry& entry : entries_) {
    if (entry.follows_barrier) list.barrier();
    entry_of.resize(list.add({}, recorded_touches(entry, ordering_.hazards == Hazards::Buffers)));
    entry_of.push_back(&entry);
  }
  std::string text = "digraph commands {\n  node [shape=box];\n";
  const std::vector<backend::Command> commands = list.take();
  for (std::size_t index = 0; index < commands.size(); ++index) {
    const Entry* entry = entry_of[index];
    text += entry == nullptr ? fmt::format("  n{} [label=\"barrier\", shape=plain];\n", index)
                             : fmt::format("  n{} [label=\"{}: {}\"];\n", index, entry - entries_.data(),
                                           dot_text(name_of(entry->command)));
    for (const std::uint32_t earlier : commands[index].after) {
      const std::string hazards =
          entry != nullptr && entry_of[earlier] != nullptr ? edge_label(*entry_of[earlier], *entry) : "";
      const std::string_view other = ordering_.dispatch == DispatchMode::Serial ? "serial" : "barrier";
      text += fmt::format("  n{} -> n{} [label=\"{}\"{}];\n", earlier, index, hazards.empty() ? other : hazards,
                          hazards.empty() ? ", style=dashed" : "");
    }
  }
  return text + "}\n";
}

}  // namespace anymetal::runtime
