#include "support/embedded_file.h"

#include "support/fail.h"

namespace anymetal {

std::string_view embedded_text(std::span<const EmbeddedFile> files, std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return file.text;
  }
  fail<Error>("the library was built without its file '{}'", name);
}

}  // namespace anymetal
