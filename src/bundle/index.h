#pragma once

#include <string>
#include <string_view>

#include "bundle/contents.h"

namespace anymetal::bundle {

/// The bytes of a whole bundle. Equal contents give equal bytes.
std::string serialize(const Contents& contents);

/// Throws FormatError, calling the file `name`.
Contents parse(std::string_view file, std::string_view name);

}  // namespace anymetal::bundle
