#include "models/sequence.h"

#include <algorithm>

namespace anymetal::llm {
namespace {

Tensor int32_tensor(const Device& device, std::int64_t value) {
  const auto element = static_cast<std::int32_t>(value);
  return Tensor::from_host(device, std::span(&element, 1), {1});
}

void write_int32(const Tensor& tensor, std::int64_t value) {
  const auto element = static_cast<std::int32_t>(value);
  tensor.write(std::as_bytes(std::span(&element, 1)));
}

Over last_axis() {
  return {.axes = Axes{-1}};
}

}  // namespace

Sequence::Sequence(Model model, std::int64_t capacity, DType cache_dtype, std::int64_t prefill_chunk, bool greedy)
    : model_(std::move(model)),
      prefill_chunk_(prefill_chunk),
      greedy_(greedy),
      attention_(model_.transformer().make_attention_state(capacity, cache_dtype)),
      // In shared memory, reading the token after a step needs no copy on the device.
      token_(model_.device().allocate(sizeof(Token), Storage::Shared), {1}, DType::Int32),
      position_(int32_tensor(model_.device(), 0)),
      one_(int32_tensor(model_.device(), 1)),
      step_logits_(Tensor::empty(model_.device(), {1, model_.config().vocabulary_size}, DType::Float32)),
      step_(compile([this](const std::vector<Tensor>& /*inputs*/) { return decode(); })) {
  one_.buffer().freeze();
}

void Sequence::append(std::span<const Token> tokens) {
  if (tokens.size() == 1) {
    run_pending();
    write_int32(token_, tokens[0]);
    pending_ = tokens[0];
  } else if (!tokens.empty()) {
    std::vector<Token> batch(tokens.begin(), tokens.end());
    if (pending_) batch.insert(batch.begin(), *pending_);
    prefill(batch, {});
  }
}

void Sequence::evaluate(std::span<const Token> tokens, std::span<float> logits) {
  if (tokens.empty()) return;
  run_pending();
  prefill(tokens, logits);
}

void Sequence::reset() {
  write_int32(position_, 0);
  cached_ = 0;
  pending_.reset();
  logits_.reset();
}

void Sequence::read_logits(std::span<float> logits) {
  run_pending();
  logits_->read(std::as_writable_bytes(logits));
}

Token Sequence::likeliest() {
  run_pending();
  Token token = 0;
  token_.read(std::as_writable_bytes(std::span(&token, 1)));
  return token;
}

// The sequence's own state changes only at the end, so running out of memory midway leaves it as it was.
void Sequence::prefill(std::span<const Token> tokens, std::span<float> all_logits) {
  const Transformer& transformer = model_.transformer();
  const Device device = model_.device();
  const std::int64_t count = std::ssize(tokens);
  const std::int64_t vocabulary = model_.config().vocabulary_size;
  const bool wants_all = !all_logits.empty();

  std::optional<Tensor> last_logits;
  for (std::int64_t begin = 0; begin < count;) {
    const std::int64_t size = std::min(prefill_chunk_, count - begin);
    const std::int64_t wanted = wants_all ? size : 1;
    const Tensor chunk = Tensor::from_host(device, tokens.subspan(begin, size), {size});
    const Tensor hidden = transformer.hidden_states(chunk, int32_tensor(device, cached_ + begin), attention_, wanted);
    if (wants_all) {
      transformer.logits(hidden).read(
          std::as_writable_bytes(all_logits.subspan(begin * vocabulary, size * vocabulary)));
    }
    begin += size;
    if (begin < count) continue;
    // A view of the last row would keep the whole chunk's logits alive.
    last_logits = wants_all ? Tensor::from_host(device, all_logits.last(vocabulary), {1, vocabulary})
                            : transformer.logits(hidden);
  }

  if (greedy_) argmax(*last_logits, last_axis(), token_);
  write_int32(position_, cached_ + count);
  cached_ += count;
  pending_.reset();
  logits_ = std::move(last_logits);
}

void Sequence::run_pending() {
  if (!pending_) return;
  logits_ = step_().front();
  ++cached_;
  pending_.reset();
}

std::vector<Tensor> Sequence::decode() const {
  const Transformer& transformer = model_.transformer();
  transformer.logits(transformer.hidden_states(token_, position_, attention_, 1), step_logits_);
  if (greedy_) argmax(step_logits_, last_axis(), token_);
  add(position_, one_, position_);
  return {step_logits_};
}

}  // namespace anymetal::llm
