#pragma once

#include <vector>

#include "anymetal/reflection.h"
#include "backend/metal/apple.h"

// What Metal tells of compiled code. These need a Pool.
namespace anymetal::metal {

struct DeclaredConstant {
  FunctionConstantInfo info;
  bool is_required = false;
};

/// By index.
std::vector<DeclaredConstant> constants_of(const MTL::Function& function);

/// Fills in the parameters, in the order of their indices. Throws CompileError for one that is no buffer.
void reflect_parameters(const MTL::ComputePipelineReflection& reflection, KernelInfo& kernel);

/// Throws CompileError if Apple's compiler found other parameters than we did, as it can under another `#if`.
void require_same_parameters(const MTL::ComputePipelineReflection& reflection, const KernelInfo& kernel);

}  // namespace anymetal::metal
