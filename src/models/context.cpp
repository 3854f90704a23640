#include "anymetal/llm/context.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "models/failure_watch.h"
#include "models/sequence.h"
#include "support/fail.h"

namespace anymetal::llm {
namespace {

constexpr std::int64_t default_capacity = 4096;

std::int64_t choose_capacity(const Config& config, const ContextOptions& options) {
  const std::int64_t capacity = options.capacity.value_or(std::min(default_capacity, config.context_length));
  if (capacity > config.sliding_window.value_or(capacity)) {
    fail<ArgumentError>(
        "a context of {} tokens was asked for, but attention past this model's 'sliding_window' of {} is not "
        "implemented",
        capacity, *config.sliding_window);
  }
  if (capacity < 1 || capacity > config.context_length) {
    fail<ArgumentError>("a context of {} tokens was asked for, but this model allows from 1 to {}", capacity,
                        config.context_length);
  }
  return capacity;
}

DType choose_cache_dtype(const Model& model, const ContextOptions& options) {
  const DType dtype = options.cache_dtype.value_or(model.is_quantized() ? DType::Float16 : DType::Float32);
  if (dtype != DType::Float16 && dtype != DType::Float32) {
    fail<ArgumentError>("cache_dtype is {}, but it must be float16 or float32", name_of(dtype));
  }
  return dtype;
}

std::int64_t choose_prefill_chunk(const ContextOptions& options) {
  if (options.prefill_chunk < 1) {
    fail<ArgumentError>("prefill_chunk is {}, but it must be at least 1", options.prefill_chunk);
  }
  return options.prefill_chunk;
}

}  // namespace

struct Context::State {
  State(const Model& model, const ContextOptions& options)
      : vocabulary(model.config().vocabulary_size),
        capacity(choose_capacity(model.config(), options)),
        cache_dtype(choose_cache_dtype(model, options)),
        sequence(model,
                 {capacity, cache_dtype, choose_prefill_chunk(options),
                  options.run_ahead.value_or(model.device().info().name != "cpu")},
                 Sampler(options.sampling)) {}

  void require_room(std::int64_t count) const {
    if (count > capacity - sequence.length()) {
      fail<ArgumentError>("the context holds {} of its {} tokens, so it has no room for {} more", sequence.length(),
                          capacity, count);
    }
  }

  void require_fit(std::span<const Token> tokens) const {
    require_room(std::ssize(tokens));
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (tokens[i] < 0 || tokens[i] >= vocabulary) {
        fail<ArgumentError>("the token at index {} is {}, but this model's are from 0 to {}", i, tokens[i],
                            vocabulary - 1);
      }
    }
  }

  void require_tokens() const {
    if (sequence.length() == 0) fail<ArgumentError>("the context is empty: append at least one token first");
  }

  // `rows` end with the logits that follow the last token.
  void require_finite(std::span<const float> rows) const {
    const auto found = std::find_if(rows.begin(), rows.end(), [](float logit) { return !std::isfinite(logit); });
    if (found == rows.end()) return;
    const std::int64_t index = found - rows.begin();
    fail<Error>(
        "the model's logit for token {} after position {} is {}: its weights are damaged, or a value overflowed{}",
        index % vocabulary, sequence.length() - std::ssize(rows) / vocabulary + index / vocabulary, *found,
        cache_dtype == DType::Float16 ? " (a float32 cache has more range)" : "");
  }

  std::vector<float> read_logits() {
    std::vector<float> logits(static_cast<std::size_t>(vocabulary));
    sequence.read_logits(logits);
    require_finite(logits);
    output_checked = true;
    return logits;
  }

  // A step reads only the token, yet NaN must not pass. NaN in the hidden state reaches every logit, which shows in
  // the token. NaN or infinity in the output matrix spoils the same logits at every step, so one look finds it.
  Token next() {
    return sequence.next([this](Token token) {
      if (token == sequence.token_for_nan() || !output_checked) read_logits();
    });
  }

  const std::int64_t vocabulary;
  const std::int64_t capacity;
  const DType cache_dtype;

  std::mutex mutex;  // Guards the rest.
  Sequence sequence;
  bool output_checked = false;
};

Context::Context(const Model& model, const ContextOptions& options) {
  const FailureWatch uploads(model.device());
  state_ = std::make_shared<State>(model, options);
  uploads.wait();  // No later pass would notice that its constants had failed to arrive.
}

const Model& Context::model() const {
  return state_->sequence.model();
}

std::int64_t Context::capacity() const {
  return state_->capacity;
}

DType Context::cache_dtype() const {
  return state_->cache_dtype;
}

std::int64_t Context::length() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->sequence.length();
}

ProgramStatistics Context::step_statistics() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->sequence.step_statistics();
}

void Context::append(std::span<const Token> tokens) const {
  const std::scoped_lock lock(state_->mutex);
  state_->require_fit(tokens);
  state_->sequence.append(tokens);
}

std::vector<float> Context::evaluate(std::span<const Token> tokens) const {
  const std::scoped_lock lock(state_->mutex);
  state_->require_fit(tokens);
  std::vector<float> rows(tokens.size() * static_cast<std::size_t>(state_->vocabulary));
  state_->sequence.evaluate(tokens, rows);
  state_->require_finite(rows);
  return rows;
}

std::vector<float> Context::logits() const {
  const std::scoped_lock lock(state_->mutex);
  state_->require_tokens();
  return state_->read_logits();
}

Token Context::next() const {
  const std::scoped_lock lock(state_->mutex);
  state_->require_tokens();
  state_->require_room(1);
  return state_->next();
}

void Context::reset() const {
  const std::scoped_lock lock(state_->mutex);
  state_->sequence.reset();
}

}  // namespace anymetal::llm
