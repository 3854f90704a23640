#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "anymetal/call.h"
#include "anymetal/tensor.h"
#include "runtime/immediate_work.h"

namespace anymetal::tensor {

/// What a tensor and its views share. One made during a trace gets its buffer when the program is built.
struct Storage {
  Device device;
  std::size_t size;
  std::optional<Buffer> buffer;
};

struct NodeOperand {
  Tensor tensor;
  Access access;
};

/// One step of work, which an op or a kernel call hands to the current sink.
struct Node {
  std::string_view name;  ///< It outlives the node.
  /// All the memory that the step touches, its outputs included.
  std::vector<NodeOperand> operands;
  /// `buffers[i]` is the memory of `operands[i]`.
  std::function<void(const Encoder& encoder, std::span<const Buffer> buffers)> encode_with;

  /// Every operand must have its memory by now.
  void encode(const Encoder& encoder) const;
};

/// While a Trace exists, it collects the nodes of the thread that made it, which would otherwise run at once.
class Trace {
 public:
  explicit Trace(Device device);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Null if this thread is not tracing.
  static Trace* current();

  void add(const Device& device, Node node);
  /// A storage with no buffer yet.
  std::shared_ptr<Storage> declare(const Device& device, std::size_t size);

  /// A storage that was filled from the host.
  void note_upload(std::shared_ptr<Storage> storage) { uploads_.push_back(std::move(storage)); }

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<std::shared_ptr<Storage>>& temporaries() const { return temporaries_; }
  const std::vector<std::shared_ptr<Storage>>& uploads() const { return uploads_; }

 private:
  void require_device(const Device& device, std::string_view role) const;

  Device device_;
  runtime::ImmediateWork forbidden_{false};
  std::vector<Node> nodes_;
  std::vector<std::shared_ptr<Storage>> temporaries_;
  std::vector<std::shared_ptr<Storage>> uploads_;
};

/// Encodes the node on the calling thread's stream, or adds it to the thread's trace.
void emit(const Device& device, Node node);

/// `call` without its checks: a tensor may have any type, and a strided one is bound from its first element to its
/// last.
void emit_dispatch(const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch);

/// How many elements lie from a view's first to its last, gaps included.
std::int64_t spanned_elements(const Tensor& tensor);

}  // namespace anymetal::tensor
