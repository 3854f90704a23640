#pragma once

#include <optional>
#include <string>
#include <vector>

#include "anymetal/reflection.h"
#include "msl/declarations.h"
#include "msl/tokens.h"

namespace anymetal::msl {

/// What the translator needs to call a kernel, beyond its KernelInfo.
struct Kernel {
  struct Argument {
    enum class Source : std::uint8_t { Buffer, Threadgroup, BuiltIn };

    Source source = Source::Buffer;
    std::size_t position = 0;  ///< Among the KernelInfo's buffers, or its threadgroup parameters.
    std::string built_in;      ///< The attribute.
    std::size_t token = 0;
    bool is_optional = false;  ///< By a function constant.
    std::string name = {};     ///< Of a built-in argument.
  };

  /// Why the kernel cannot be translated. It is raised only then, so that the file's other kernels still work.
  struct Refusal {
    std::size_t token = 0;
    std::string message;
  };

  const Declaration* declaration = nullptr;  ///< The function, or the explicit instantiation.
  Range body;
  std::vector<Argument> arguments;
  std::optional<Refusal> refusal;
  std::uint32_t max_threads = 0;  ///< From `[[max_total_threads_per_threadgroup]]`, or 0.
};

/// A source, parsed and reflected. Its parts point at each other, so it stays where it is made.
struct Program {
  /// Throws CompileError.
  explicit Program(Tokens source);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  Tokens tokens;
  std::vector<Declaration> declarations;
  std::vector<KernelInfo> kernel_infos;
  std::vector<Kernel> kernels;  ///< In the order of `kernel_infos`.
  std::vector<FunctionConstantInfo> constant_infos;
  std::vector<const Declaration*> constants;  ///< In the order of `constant_infos`, which is the source's.
};

}  // namespace anymetal::msl
