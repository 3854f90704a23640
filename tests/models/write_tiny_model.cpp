#include <exception>
#include <iostream>

#include "support/tiny_model.h"

int main(int argc, char** argv) try {
  anymetal::testing::write_tiny_model(argc > 1 ? argv[1] : "tiny_model");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
