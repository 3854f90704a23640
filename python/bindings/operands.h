#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "anymetal/call.h"

// The arguments of a kernel call, by the rules in docs/python.md.
namespace anymetal::python {

/// A tensor or buffer with an overridden access: what `read_only` and `read_write` return.
struct Binding {
  Operand operand;
};

Binding to_binding(nanobind::handle memory, Access access);

/// Holds the tensors of other libraries that one call takes.
class Borrower {
 public:
  explicit Borrower(const Pipeline& pipeline) : pipeline_(pipeline) {}

  Tensor borrow(nanobind::handle object, const std::string& parameter);
  /// Orders those libraries' later work after the call.
  void give_back() const;

 private:
  const Pipeline& pipeline_;
  std::vector<nanobind::object> loans_;
};

/// One operand for each buffer parameter, from positional arguments or one `{index: value}` dict.
std::vector<Operand> to_operands(const KernelInfo& kernel, const nanobind::args& arguments,
                                 Borrower* borrower = nullptr);

struct WholeLaunch {
  Launch launch;
  LaunchTensors tensors = {};
};

/// `others` may hold `indirect` and `uses`.
WholeLaunch to_launch(nanobind::handle threads, nanobind::handle groups, nanobind::handle group_size,
                      nanobind::handle threadgroup_memory, const nanobind::kwargs& others);

}  // namespace anymetal::python
