// Serves eight generations at once from one model, cancels some midway, and checks all against serial runs.
//
//   serve MODEL.gguf
#include <anymetal/llm.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <iostream>
#include <vector>

namespace {

namespace llm = anymetal::llm;
using Tokens = std::vector<llm::Token>;

struct Request {
  Tokens prompt;
  std::size_t max_tokens;
  std::uint64_t seed;
};

/// Any thread may set `is_cancelled`. That takes effect after the token at hand, and frees the request's memory.
/// Requests share the model's weights; the KV cache is a request's own, and so is any exception.
Tokens generate(const llm::Model& model, const Request& request, const std::atomic<bool>& is_cancelled,
                const std::function<void(const Tokens&)>& on_token) {
  const llm::Context context(model, {.capacity = static_cast<std::int64_t>(request.prompt.size() + request.max_tokens),
                                     .sampling = {.temperature = 0.8, .top_k = 40, .seed = request.seed}});
  context.append(request.prompt);
  Tokens tokens;
  while (tokens.size() < request.max_tokens && !is_cancelled) {
    const llm::Token token = context.next();
    if (std::ranges::count(model.config().end_tokens, token) > 0) break;
    tokens.push_back(token);
    on_token(tokens);
  }
  return tokens;
}

struct Client {
  Request request;
  std::size_t patience = 0;  // It hangs up after this many tokens.
  std::atomic<bool> has_hung_up = false;
  Tokens expected;
  std::future<Tokens> answer;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: serve MODEL\n";
    return 2;
  }
  const llm::Model model = llm::Model::load(argv[1], anymetal::Device::open());
  std::vector<Client> clients(8);
  for (std::size_t id = 0; id < clients.size(); ++id) {
    Client& client = clients[id];
    client.request = {.prompt = Tokens(3 + 5 * id, static_cast<llm::Token>(10 + id)), .max_tokens = 100, .seed = id};
    client.patience = id % 4 == 0 ? 5 + id : client.request.max_tokens;
    client.expected = generate(model, client.request, client.has_hung_up, [](const Tokens& /*tokens*/) {});
    client.expected.resize(std::min(client.expected.size(), client.patience));
  }

  for (Client& client : clients) {
    client.answer = std::async(std::launch::async, [&] {
      return generate(model, client.request, client.has_hung_up,
                      [&](const Tokens& tokens) { client.has_hung_up = tokens.size() == client.patience; });
    });
  }
  for (Client& client : clients) {
    const Tokens tokens = client.answer.get();
    std::cout << "request " << client.request.seed << ": " << tokens.size() << " tokens, "
              << (tokens == client.expected ? "as in a serial run\n" : "which differ from a serial run\n");
    if (tokens != client.expected) return 1;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
