#pragma once

#include <string>

namespace anymetal::cpu {

/// The maker's name for it, such as "Apple M2".
std::string processor_name();

/// Differs between processors for which a compiler's `native` may differ, since machines may share a cache folder.
std::string processor_identity();

}  // namespace anymetal::cpu
