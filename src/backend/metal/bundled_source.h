#pragma once

#include <string>
#include <string_view>

#include "backend/compiler.h"

// Every Apple system has the compiler, so a bundle's code for Metal is the source. Any system can write that.
namespace anymetal::metal {

inline constexpr std::string_view target_name = "metal";

bundle::Code bundle_source(const backend::OfflineJob& job);
backend::Fit fit_of(const bundle::Target& target);
const std::string& source_of(const bundle::Code& code);

}  // namespace anymetal::metal
