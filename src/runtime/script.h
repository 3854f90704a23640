#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "anymetal/command_buffer.h"
#include "runtime/command_list.h"
#include "runtime/command_sink.h"
#include "runtime/stream_state.h"

namespace anymetal::runtime {

/// Recorded commands, whose memory is looked up only when they are submitted. Edges depend on how the buffers of a
/// binding table overlap, so it keeps a prepared instance for each of the last few patterns, and rebinds those.
///
/// One thread at a time writes it. Once it is sealed, any may run it.
class Script {
 public:
  Script(DeviceState& device, CommandBuffer::Mode mode);

  void add(backend::Command command, std::span<const BufferUse> uses, const Counters& counts);
  void add_barrier() { barrier_wanted_ = true; }
  Buffer add_slot(std::size_t size);
  void derive_order();
  void seal();
  bool is_sealed() const { return is_sealed_; }

  /// Throws ArgumentError for a table that does not fit the slots.
  void check(const BindingTable& table) const;

  std::string to_dot() const;

  // These need it to be sealed, and the table to have been checked.
  void require_not_freed(const BindingTable& table) const;
  std::vector<Buffer> written(const BindingTable& table) const;
  void run_on(StreamState& stream, const BindingTable& table);

 private:
  /// An allocation or a slot that commands use.
  struct Resource {
    std::shared_ptr<Allocation> allocation;
    Need need;
    Range used;  ///< The offsets from its first used byte to its last.
  };
  /// Where a resource is, for one submission.
  struct Place {
    backend::Memory* memory = nullptr;
    std::uint64_t address = 0;  ///< Of the memory.
    std::size_t offset = 0;     ///< Added to the recorded offsets.
    const History* space = nullptr;
    Range whole;
    bool frozen = false;
    std::uint64_t serial = 0;  ///< Of the memory.

    bool operator==(const Place&) const = default;
  };
  struct Entry {
    backend::Command command;
    std::vector<std::uint32_t> resources;  ///< One per binding.
    bool follows_barrier;
  };
  struct Instance {
    std::vector<std::uint64_t> pattern;
    std::vector<Place> places;
    std::vector<backend::Command> commands;
    std::vector<std::uint32_t> command_of_entry;
    std::uint64_t barriers = 0;
    std::shared_ptr<backend::Executable> executable;
  };
  static constexpr std::uint32_t no_resource = ~0U;

  std::uint32_t resource_for(const BufferUse& use);
  std::vector<Footprint> footprint_of(const BindingTable& table) const;

  /// One for each binding.
  std::vector<Touch> recorded_touches(const Entry& entry, bool whole) const;
  std::string edge_label(const Entry& earlier, const Entry& later) const;

  bool checks_barriers() const;
  void check_barriers(std::span<const Place> places, const BindingTable& table) const;
  std::vector<Place> locate(const BindingTable& table) const;
  static void bind(const Entry& entry, std::span<const Place> places, std::span<backend::Binding> bindings);
  std::size_t check_transfer(const Entry& entry, std::span<const Place> places) const;
  std::vector<std::uint64_t> pattern_of(std::span<const Place> places) const;
  Instance build(std::vector<Place> places, const BindingTable& table) const;
  void rebind(Instance& instance, std::vector<Place> places) const;
  Instance& instance_for(const BindingTable& table);

  DeviceState& device_;
  CommandBuffer::Mode mode_;
  Ordering ordering_;
  std::vector<Entry> entries_;
  std::vector<Resource> resources_;
  std::unordered_map<const Allocation*, std::uint32_t> resource_indices_;
  std::vector<std::uint32_t> slots_;         // Their resources.
  std::vector<std::uint32_t> slot_entries_;  // Those that use a slot.
  std::vector<Footprint> fixed_footprint_;
  std::vector<Footprint> slot_footprint_;
  Counters counts_;
  bool barrier_wanted_ = false;
  bool is_sealed_ = false;

  std::mutex running_;
  std::uint64_t checked_at_ = 0;
  std::list<Instance> instances_;  // The most recently used first.
};

}  // namespace anymetal::runtime
