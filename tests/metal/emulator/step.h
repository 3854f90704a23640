#pragma once

#include <unordered_map>

#include "buffer.h"
#include "command.h"
#include "event.h"

namespace anymetal::metal_emulator {

class CommandBuffer;

/// One encoder's work, or one wait or signal. It is the unit that a queue orders.
struct Step {
  enum class Kind { encoder, wait, signal };

  struct Reference {
    std::weak_ptr<Object> object;
    const Class* type;
    std::shared_ptr<Object> retained;  ///< Null in an unretained command buffer.
  };

  struct Access {
    std::shared_ptr<History> history;
    bool writes = false;
  };

  Step(Kind step_kind, CommandBuffer& command_buffer) : kind(step_kind), owner(command_buffer) {}

  void refer_to(Object& object);
  void access(Buffer& buffer, bool writes);
  /// Says which object has died, if one has.
  const Class* find_dead_object() const;

  const Kind kind;
  CommandBuffer& owner;
  std::unordered_map<const Object*, Reference> references;

  // An encoder has these.
  std::vector<Command> commands;
  /// The commands before each of these indices end before the rest start. Others may run in any order.
  std::vector<std::size_t> barriers;
  std::unordered_map<std::shared_ptr<Memory>, Access> accesses;
  /// The Managed bytes that it is certain to read.
  std::vector<std::pair<const Memory*, Range>> managed_reads;
  std::vector<std::shared_ptr<History>> awaited_fences, updated_fences;

  // A wait or a signal has these.
  std::shared_ptr<Timeline> timeline;
  std::uint64_t value = 0;
  std::list<Timeline::Promise>::iterator promise;

  // The scheduler sets these.
  std::vector<Step*> followers;
  std::size_t unended_leaders = 0;
  bool ended = false;
};

}  // namespace anymetal::metal_emulator
