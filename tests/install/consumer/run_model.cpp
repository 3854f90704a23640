// run_model MODEL TOKEN... prints the three tokens that follow.
#include <anymetal/llm.h>

#include <exception>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  namespace llm = anymetal::llm;
  const std::vector<std::string> arguments(argv, argv + argc);
  const llm::Context context(llm::Model::load(arguments.at(1), anymetal::Device::open("cpu")));
  std::vector<llm::Token> prompt;
  for (int i = 2; i < argc; ++i) prompt.push_back(std::stoi(argv[i]));
  context.append(prompt);
  for (int i = 0; i < 3; ++i) std::cout << context.next() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
