#include "models/sequence.h"

#include <algorithm>

#include "models/failure_watch.h"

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

/// In shared memory, the host's side of a step needs no copy on the device.
Tensor shared_element(const Device& device, DType dtype) {
  return {device.allocate(size_of(dtype), Storage::Shared), {1}, dtype};
}

}  // namespace

Sequence::Sequence(Model model, const Options& options, const Sampler& sampler)
    : model_(std::move(model)),
      options_(options),
      sampler_(sampler),
      attention_(model_.transformer().make_attention_state(options.capacity, options.cache_dtype)),
      position_(int32_tensor(model_.device(), 0)),
      one_(int32_tensor(model_.device(), 1)) {
  one_.buffer().freeze();
  const Device device = model_.device();
  for (std::size_t slot = 0; slot < (options.run_ahead ? 2 : 1); ++slot) {
    slots_.push_back({.logits = Tensor::empty(device, {1, model_.config().vocabulary_size}, DType::Float32),
                      .uniform = shared_element(device, DType::Float32),
                      .token = shared_element(device, DType::Int32),
                      .step = compile([this, slot](const std::vector<Tensor>& /*inputs*/) {
                        decode(slots_[slot], slots_[slot_after(slot)]);
                        return std::vector{position_};
                      })});
  }
}

void Sequence::append(std::span<const Token> tokens) {
  if (tokens.size() == 1) {
    run_pending();
    require_last_pass();
    if (cached_ == 0) {
      write_int32(position_, 0);
      position_.to_vector<std::int32_t>();  // Throws if that failed.
    }
    write_int32(slots_[current_].token, tokens[0]);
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
  cached_ = 0;
  pending_.reset();
  is_torn_ = false;
}

void Sequence::read_logits(std::span<float> logits) {
  run_pending();
  slots_[current_].logits.read(std::as_writable_bytes(logits));
}

Token Sequence::next(const std::function<void(Token)>& check) {
  run_pending();
  // The token after a prompt is not held up by compiling the step, and the last one that fits needs no step.
  const bool runs_ahead = options_.run_ahead && is_decoding_ && cached_ + 1 < options_.capacity;
  if (runs_ahead) queue_step(1);
  Token token = 0;
  try {
    slots_[current_].token.read(std::as_writable_bytes(std::span(&token, 1)));
    check(token);
  } catch (...) {
    is_torn_ = true;
    if (runs_ahead) write_int32(position_, cached_);
    is_torn_ = false;
    throw;
  }
  sampler_.advance();
  pending_ = token;
  if (runs_ahead) count_step();
  return token;
}

// The sequence's own state changes only at the end, so running out of memory midway leaves it as it was.
void Sequence::prefill(std::span<const Token> tokens, std::span<float> all_logits) {
  require_last_pass();
  const Transformer& transformer = model_.transformer();
  const Device device = model_.device();
  const std::int64_t count = std::ssize(tokens);
  const std::int64_t vocabulary = model_.config().vocabulary_size;
  const FailureWatch pass(device);
  const bool wants_all = !all_logits.empty();

  std::optional<Tensor> last_logits;
  for (std::int64_t begin = 0; begin < count;) {
    const std::int64_t size = std::min(options_.prefill_chunk, count - begin);
    const std::int64_t wanted = wants_all ? size : 1;
    const Tensor chunk = Tensor::from_host(device, tokens.subspan(begin, size), {size});
    const Tensor hidden = transformer.hidden_states(chunk, int32_tensor(device, cached_ + begin), attention_, wanted);
    if (wants_all) {
      transformer.logits(hidden).read(
          std::as_writable_bytes(all_logits.subspan(begin * vocabulary, size * vocabulary)));
    }
    begin += size;
    if (begin < count) continue;
    last_logits = wants_all ? Tensor::from_host(device, all_logits.last(vocabulary), {1, vocabulary})
                            : transformer.logits(hidden);
  }

  const Slot& slot = slots_[current_];
  is_torn_ = true;
  write_int32(position_, cached_ + count);
  device.stream().copy(last_logits->buffer(), slot.logits.buffer());
  set_uniform(slot, 0);
  choose(*last_logits, slot);
  pass.require_unbroken();
  is_torn_ = false;
  cached_ += count;
  pending_.reset();
  is_decoding_ = false;
}

void Sequence::require_whole() const {
  if (is_torn_) throw Error("an earlier failure has left this context half changed; reset it");
}

// Once a failure has been reported, the device would run a later pass on whatever the failed one left in the cache.
void Sequence::require_last_pass() const {
  require_whole();
  if (cached_ > 0) slots_[current_].token.to_vector<Token>();
}

void Sequence::run_pending() {
  require_whole();
  if (!pending_) return;
  queue_step(0);
  count_step();
}

void Sequence::queue_step(std::size_t tokens_ahead) {
  set_uniform(slots_[slot_after(current_)], tokens_ahead);
  slots_[current_].step();
  // The wait for this step's token must not include the next step.
  if (options_.run_ahead) model_.device().stream().flush();
}

void Sequence::count_step() {
  current_ = slot_after(current_);
  ++cached_;
  pending_.reset();
  is_decoding_ = true;
}

void Sequence::decode(const Slot& from, const Slot& to) const {
  const Transformer& transformer = model_.transformer();
  transformer.logits(transformer.hidden_states(from.token, position_, attention_, 1), to.logits);
  choose(to.logits, to);
  add(position_, one_, position_);
}

void Sequence::set_uniform(const Slot& slot, std::size_t tokens_ahead) const {
  if (sampler_.is_greedy()) return;
  const float uniform = sampler_.uniforms().at(tokens_ahead);
  slot.uniform.write(std::as_bytes(std::span(&uniform, 1)));
}

void Sequence::choose(const Tensor& logits, const Slot& slot) const {
  if (sampler_.is_greedy()) {
    argmax(logits, {.axes = Axes{-1}}, slot.token);
  } else {
    sample(logits, slot.uniform, sampler_.options(), slot.token);
  }
}

}  // namespace anymetal::llm
