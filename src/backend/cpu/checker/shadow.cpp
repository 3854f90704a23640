#include "backend/cpu/checker/shadow.h"

namespace anymetal::cpu {

void ShadowPage::split(unsigned shift) {
  const std::size_t parts = std::size_t{1} << (shift_ - shift);
  const unsigned bits = 8U << shift;
  for (std::vector<Stamp>& stamps : planes_) {
    std::vector<Stamp> finer(stamps.size() * parts);
    for (std::size_t i = 0; i < finer.size(); ++i) {
      finer[i] = stamps[i / parts];
      finer[i].value = finer[i].value >> (i % parts * bits) & ((1U << bits) - 1);
    }
    stamps = std::move(finer);
  }
  shift_ = shift;
}

}  // namespace anymetal::cpu
