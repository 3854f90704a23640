#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "anymetal/device.h"
#include "backend/command.h"
#include "backend/compiler.h"
#include "backend/resource.h"

// What a backend implements. Validation, hazards, lifetimes, pooling and caching are the runtime's job.
namespace anymetal::backend {

enum class Kind : std::uint8_t { Cpu, Cuda };

/// Aligned to at least 64 bytes. It is destroyed only when no command uses it.
class Memory : public Resource {
 public:
  /// Null if the host cannot reach it.
  virtual std::byte* host_address() const = 0;
};

/// A list of commands, prepared for many submissions.
class Executable : public Resource {};

/// Runs submissions one after another. The runtime makes one call at a time across all of a device's queues, except
/// that `wait` may come from any thread at any time.
class Queue : public Resource {
 public:
  /// Whether commands should come one by one as they are encoded, rather than in batches with their edges.
  virtual bool is_immediate() const = 0;

  /// It may move from the commands.
  virtual void submit(std::span<Command> commands) = 0;
  virtual void submit(const std::shared_ptr<const Executable>& executable) = 0;

  /// The queue's timeline reaches `value`, which only grows, when everything submitted so far has ended.
  virtual void signal(std::uint64_t value) = 0;
  /// Holds back later submissions until `other`, of the same device, reaches a value that was passed to its `signal`.
  virtual void wait_on_device(Queue& other, std::uint64_t value) = 0;

  /// The timeline's value. Work that failed has ended too.
  virtual std::uint64_t completed() = 0;
  /// Blocks until the timeline reaches a value that was passed to `signal`. Throws if work before it failed.
  virtual void wait(std::uint64_t value) = 0;
};

/// One opened device. Any thread may call it.
class Backend : public Resource {
 public:
  virtual Kind kind() const = 0;
  virtual const DeviceInfo& info() const = 0;

  /// `size` is not 0. Returns null when memory is exhausted.
  virtual std::unique_ptr<Memory> allocate(std::size_t size, Storage storage) = 0;

  virtual Compiler& compiler() = 0;

  virtual std::unique_ptr<Queue> create_queue() = 0;
  virtual std::shared_ptr<const Executable> prepare(std::span<const Command> commands) = 0;
};

}  // namespace anymetal::backend
