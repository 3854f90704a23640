#include "msl/module.h"

#include <algorithm>
#include <set>

#include "msl/address_spaces.h"
#include "msl/budget.h"
#include "msl/conditionals.h"
#include "msl/diagnostics.h"
#include "msl/entry_point.h"
#include "msl/lock_step.h"
#include "msl/lowering.h"
#include "msl/preprocessor.h"
#include "msl/program.h"
#include "msl/promotions.h"
#include "msl/reconvergence.h"
#include "msl/selection.h"
#include "msl/self_contained.h"
#include "msl/space_overloads.h"
#include "msl/vocabulary.h"
#include "support/fail.h"
#include "support/files.h"

namespace anymetal::msl {

std::span<const EmbeddedFile> standard_library();

namespace {

std::optional<SourceFile> find_include(const std::string& name, const std::string& includer, bool quoted,
                                       const SourceOptions& options, std::span<const EmbeddedFile> built_in) {
  namespace fs = std::filesystem;
  if (is_standard_header(name)) {
    return SourceFile{std::string(standard_header_file),
                      std::string(embedded_text(standard_library(), "stdlib/macros.h"))};
  }
  const fs::path beside = (fs::path(includer).parent_path() / name).lexically_normal();
  for (const EmbeddedFile& header : built_in) {
    if (quoted && (header.name == name || header.name == beside.string())) {
      return SourceFile{std::string(header.name), std::string(header.text)};
    }
  }
  std::vector<fs::path> candidates;
  if (quoted) candidates.push_back(beside);
  for (const fs::path& folder : options.include_dirs) candidates.push_back((folder / name).lexically_normal());
  for (const fs::path& path : candidates) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) continue;
    SourceFile file{path.string(), read_file(path, max_source_bytes)};
    refuse_utf16(path, file.text);
    return file;
  }
  return std::nullopt;
}

Tokens tokenize(std::string_view text, const SourceOptions& options, std::span<const EmbeddedFile> built_in,
                Includes& includes) {
  if (text.size() > max_source_bytes) {
    fail<CompileError>("{}: error: the source has {} bytes, but the limit is {}", options.name, text.size(),
                       max_source_bytes);
  }
  std::map<std::string, std::string> defines = options.defines;
  defines.insert({{"__METAL__", "1"},
                  {"__METAL_VERSION__", "310"},
                  {"__HAVE_BFLOAT__", "1"},
                  {"__has_attribute(name)", "0"},
                  {"__has_builtin(name)", "0"},
                  {"__has_feature(name)", "0"}});
  if (options.fast_math) defines.emplace("__FAST_MATH__", "1");

  Preprocessed source = preprocess({options.name, std::string(text)}, defines,
                                   [&](const std::string& name, const std::string& includer, bool quoted) {
                                     return find_include(name, includer, quoted, options, built_in);
                                   });
  if (const auto& failure = source.failure) {
    throw CompileError(
        describe_error(source.files, {source.files[failure->file].name, failure->line}, failure->message));
  }
  Budget::refill();
  includes = std::move(source.includes);
  Tokens tokens(std::move(source.tokens), std::move(source.files));
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view text_of_token = tokens[i].text;
    const std::size_t start = std::min(text_of_token.find_first_not_of(" \t"), text_of_token.size());
    if (tokens[i].kind == Token::Kind::Pragma && text_of_token.substr(start).starts_with("pack")) {
      tokens.refuse(i, "'#pragma pack' is not supported: use packed vector types");
    }
  }
  return tokens;
}

/// Whether `#pragma METAL fp contract(off)` is anywhere in the source. CUDA can obey it only for a whole kernel.
bool forbids_contraction(const Tokens& tokens) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].kind != Token::Kind::Pragma) continue;
    std::string words = tokens[i].text;
    std::erase_if(words, [](char c) { return c == ' ' || c == '\t'; });
    if (words == "METALfpcontract(off)") return true;
  }
  return false;
}

/// The user's code as C++, followed by the function that calls the kernel.
struct KernelText {
  std::string includes;
  std::string text;
  std::optional<PlainLoop> loop;  ///< Unless its threads wait for each other.
  std::uint32_t max_threads = 0;
  bool has_moved_variables = false;
};

std::size_t position_of(const Program& program, const KernelInfo& info) {
  const auto found = std::ranges::find(program.kernel_infos, info.name, &KernelInfo::name);
  if (found == program.kernel_infos.end()) fail<ArgumentError>("there is no kernel named '{}'", info.name);
  return static_cast<std::size_t>(found - program.kernel_infos.begin());
}

std::string optional_includes(const Tokens& tokens, std::vector<Selected> selection, const Declaration& entry) {
  selection.push_back({&entry, entry.tokens});
  std::set<std::string_view> headers;
  for (const Selected& selected : selection) {
    for (std::size_t i = selected.tokens.begin; i < selected.tokens.end; ++i) {
      if (const auto header = tokens.is_word(i) ? optional_header_for(tokens[i].text) : std::nullopt)
        headers.insert(*header);
    }
  }
  std::string text;
  for (const std::string_view header : headers) text += fmt::format("#include \"{}\"\n", header);
  return text;
}

KernelText rewrite(const Program& program, const KernelInfo& info, const ConstantValues& constants, Target target,
                   bool is_checked) {
  const std::size_t position = position_of(program, info);
  const Kernel& kernel = program.kernels[position];
  const Tokens& tokens = program.tokens;

  const std::vector<Selected> selection = select_declarations(program, kernel, constants);
  Rewriter rewriter(tokens);
  const bool threads_wait = mark_reconvergence(tokens, selection, *kernel.declaration, target, rewriter);
  if (threads_wait || target != Target::Cpu) mark_overwrites(tokens, selection, rewriter);
  mark_conditionals(tokens, selection, rewriter);
  add_widening_overloads(tokens, selection, rewriter);
  lower(program, kernel, selection, constants, target, rewriter);
  if (kernel.refusal) tokens.refuse(kernel.refusal->token, kernel.refusal->message);
  bool has_moved = false;
  for (const Selected& selected : selection) {
    if (!is_checked) break;
    hide_origins_of_casts(tokens, selected.tokens, rewriter);
    if (move_threadgroup_variables(tokens, selected.tokens, rewriter)) has_moved = true;
  }
  for (const Range overload : redundant_overloads(tokens, selection)) rewriter.discard(overload);

  // What lies between declarations opens and closes their namespaces.
  std::string text = "namespace msl {";
  auto selected = selection.begin();
  std::size_t done = 0;
  for (const Declaration& declaration : program.declarations) {
    text += rewriter.render({done, declaration.tokens.begin});
    done = declaration.tokens.end;
    if (selected == selection.end() || selected->declaration != &declaration) continue;
    text += rewriter.render(selected->tokens) + (selected->tokens.end == done ? "" : ";");
    ++selected;
  }
  text += rewriter.render({done, tokens.size()}) + "}";
  const KernelInfo& reflected = program.kernel_infos[position];
  return {optional_includes(tokens, selection, *kernel.declaration),
          text + kernel_caller(tokens, kernel, reflected, rewriter),
          threads_wait ? std::nullopt : std::optional(plain_loop_of(tokens, kernel, reflected)), kernel.max_threads,
          has_moved};
}

KernelText translate(const Program& program, const KernelInfo& info, const ConstantValues& constants, Target target,
                     bool is_checked = false) {
  return Budget::run([&] { return rewrite(program, info, constants, target, is_checked); });
}

std::vector<Selected> selection_for(const Program& program, const Kernel& kernel, const ConstantValues& constants) {
  return Budget::run([&] { return select_declarations(program, kernel, constants); });
}

std::vector<std::string> cpu_options(const SourceOptions& source, const Tokens& tokens) {
  std::vector<std::string> options{"-std=c++17", "-fno-strict-aliasing", "-fwrapv", "-fsigned-char", "-fno-math-errno",
                                   "-fno-trapping-math", "-fno-delete-null-pointer-checks",
                                   // C++ compilers delete the code around a function that ends without its value.
                                   "-Werror=return-type"};
  if (source.fast_math) {
    // Not -ffast-math, which would link code that makes the whole process flush subnormals.
    options.insert(options.end(), {"-fassociative-math", "-freciprocal-math", "-fno-signed-zeros"});
  }
  options.emplace_back(source.fast_math && !forbids_contraction(tokens) ? "-ffp-contract=fast" : "-ffp-contract=off");
  return options;
}

std::vector<EmbeddedFile> library_headers() {
  return {standard_library().begin(), standard_library().end()};
}

}  // namespace

Tokens read_tokens(std::string_view text, const SourceOptions& options) {
  Includes includes;
  return tokenize(text, options, {}, includes);
}

struct Module::Parsed {
  Parsed(std::string_view text, const SourceOptions& source_options, std::span<const EmbeddedFile> built_in_headers)
      : options(source_options), program(tokenize(text, options, built_in_headers, includes)) {
    std::string all;
    for (std::size_t i = 0; i < program.tokens.size(); ++i) {
      const Token& token = program.tokens[i];
      // Not format_to, whose symbol in a libfmt that g++ built is not the one that clang 19 asks for.
      all += fmt::format("{} {} {} {}\n", static_cast<int>(token.kind), token.file, token.line, token.text);
    }
    digest.add(all).add(options.fast_math ? "fast" : "precise");
    for (const SourceFile& file : program.tokens.files()) digest.add(file.name);
  }

  SourceOptions options;
  Includes includes;
  Program program;
  Digest digest;
};

Module::Module(std::string_view text, const SourceOptions& options, std::span<const EmbeddedFile> built_in_headers)
    : parsed_(Budget::run([&] { return std::make_unique<Parsed>(text, options, built_in_headers); })) {}

Module::~Module() = default;

const SourceOptions& Module::options() const {
  return parsed_->options;
}

const std::vector<KernelInfo>& Module::kernels() const {
  return parsed_->program.kernel_infos;
}

const std::vector<FunctionConstantInfo>& Module::function_constants() const {
  return parsed_->program.constant_infos;
}

const Digest& Module::digest() const {
  return parsed_->digest;
}

Translation Module::translate_for_cpu(const KernelInfo& kernel, const ConstantValues& constants) const {
  const KernelText body = translate(parsed_->program, kernel, constants, Target::Cpu);
  return {"#include \"stdlib/entry_cpu.h\"\n" + body.includes + body.text +
              cpu_entry_point(kernel, body.loop, body.max_threads),
          library_headers(), cpu_options(options(), parsed_->program.tokens)};
}

Translation Module::translate_for_checker(const KernelInfo& kernel, const ConstantValues& constants) const {
  const KernelText body = translate(parsed_->program, kernel, constants, Target::Cpu, /*is_checked=*/true);
  return {"#include \"stdlib/check_cpu.h\"\n#include \"stdlib/entry_cpu.h\"\n" + body.includes +
              "ANYMETAL_BEGIN_AS_WRITTEN\n#define always_inline unused\n#define __always_inline__ unused\n" +
              body.text + "\n#undef always_inline\nANYMETAL_END_AS_WRITTEN\n" +
              cpu_entry_point(kernel, std::nullopt, body.max_threads),
          library_headers(), cpu_options(options(), parsed_->program.tokens), /*is_checked=*/true,
          body.has_moved_variables};
}

Translation Module::translate_for_cuda(const KernelInfo& kernel, const ConstantValues& constants,
                                       const CudaVariant& variant) const {
  const KernelText body = translate(parsed_->program, kernel, constants, Target::Cuda);
  CudaVariant bounded = variant;
  if (body.max_threads > 0 && (variant.max_threads == 0 || body.max_threads < variant.max_threads))
    bounded.max_threads = body.max_threads;
  Translation result{
      "#include \"stdlib/entry_cuda.h\"\n" + body.includes + body.text + cuda_entry_point(kernel, bounded),
      library_headers(),
      {"--std=c++17", "--device-as-default-execution-space", "--disable-warnings"}};
  if (variant.grid == CudaGrid::Indirect) result.options.emplace_back("-DANYMETAL_GROUP_LOOP");
  if (options().fast_math) result.options.emplace_back("--use_fast_math");
  if (forbids_contraction(parsed_->program.tokens)) result.options.emplace_back("--fmad=false");
  return result;
}

std::string Module::self_contained_text() const {
  return join_includes(parsed_->program.tokens.files(), parsed_->includes, options().defines);
}

void Module::require_launchable(const KernelInfo& kernel, const ConstantValues& constants) const {
  const Program& program = parsed_->program;
  const Kernel& entry = program.kernels[position_of(program, kernel)];
  selection_for(program, entry, constants);
  if (entry.refusal) program.tokens.refuse(entry.refusal->token, entry.refusal->message);
}

std::vector<std::uint32_t> Module::constants_used(const KernelInfo& kernel, const ConstantValues& constants) const {
  const Program& program = parsed_->program;
  const std::vector<Selected> selection =
      selection_for(program, program.kernels[position_of(program, kernel)], constants);
  std::vector<std::uint32_t> indices;
  for (std::size_t i = 0; i < program.constants.size(); ++i) {
    if (std::ranges::binary_search(selection, program.constants[i], {}, &Selected::declaration)) {
      indices.push_back(program.constant_infos[i].index);
    }
  }
  return indices;
}

std::optional<SourceLine> Module::source_line(std::string_view file, std::uint32_t line) const {
  return msl::source_line(parsed_->program.tokens.files(), file, line);
}

std::string Module::explain_failure(const KernelInfo& kernel, std::string_view compiler_log) const {
  return explain_compiler_log(parsed_->program.tokens.files(), kernel.location, compiler_log);
}

}  // namespace anymetal::msl
