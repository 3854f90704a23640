#pragma once

#include <optional>
#include <string>
#include <vector>

#include "strict/source.h"

namespace anymetal::strict {

/// Goes by syntax alone, and leaves out whatever could also be a sensible expression. Needs `source.kernels`.
std::vector<DeclaredName> find_declared_names(const Source& source);

/// The qualifier that says where the variable itself lives, as opposed to what it points to.
std::optional<std::size_t> own_address_space(const Tokens& tokens, const DeclaredName& declared);

/// What `[[host_name]]` gives, or else nothing.
std::string host_name(const Tokens& tokens, const Declaration& declaration);

}  // namespace anymetal::strict
