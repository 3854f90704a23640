#include "support/temporary_folder.h"

#include <unistd.h>

#include <cstdlib>

#include "support/fail.h"
#include "support/files.h"
#include "support/settings.h"

namespace anymetal {

TemporaryFolder::TemporaryFolder() {
  const std::string parent = settings::text("TMPDIR").value_or("/tmp");
  std::string pattern = parent + "/anymetal-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) {
    const std::string reason = last_system_error();
    fail<CompileError>("cannot make a temporary folder in '{}': {}; set TMPDIR to another place", parent, reason);
  }
  path_ = std::filesystem::absolute(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace anymetal
