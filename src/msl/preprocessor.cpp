// The only file that includes Boost.Wave, which is slow to compile. Keep its other includes few and stable.
#include "msl/preprocessor.h"

#include <algorithm>
#include <boost/wave.hpp>
#include <boost/wave/cpplexer/cpp_lex_iterator.hpp>
#include <boost/wave/cpplexer/cpp_lex_token.hpp>
#include <cctype>
#include <mutex>
#include <string_view>
#include <utility>

namespace anymetal::msl {
namespace {

namespace wave = boost::wave;
using WaveToken = wave::cpplexer::lex_token<>;
using Position = WaveToken::position_type;

// Wave gives no sign of where the text of a `_Pragma` ends, so the operator passes through it under this name.
constexpr std::string_view pragma_operator = "__anymetal_pragma";
// Wave needs its C++20 mode for `__has_include`, and its own `__cplusplus` cannot be changed.
constexpr std::string_view language_version = "__anymetal_cplusplus";

template <class String>
std::string to_string(const String& text) {
  return {text.c_str(), text.size()};
}

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

/// Wave lacks GNU's `, ## __VA_ARGS__`, but has its standard form. `text` ends before the last word.
void make_pasted_comma_optional(std::string& text) {
  const std::size_t paste = text.find_last_not_of(" \t");
  if (paste == std::string::npos || paste < 2 || text.compare(paste - 1, 2, "##") != 0) return;
  const std::size_t comma = text.find_last_not_of(" \t\\\n", paste - 2);
  if (comma == std::string::npos || text[comma] != ',') return;
  text.resize(paste - 1);
  text.replace(comma, 1, " __VA_OPT__(,) ");
}

/// Takes out what Wave's lexer rejects and Apple's accepts: byte-order marks, digit separators, no final newline.
std::string text_for_wave(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string result;
  bool in_line_directive = false;
  for (std::size_t i = 0; i < text.size();) {
    if (!is_word_character(text[i])) {
      if (text.substr(i, 2) != "\r\n") result += text[i];
      if (text.substr(i, 3) == "<::") result += ' ';  // Wave would read the digraph `<:`.
      // Wave miscounts the line breaks inside the first token after `#line`, so that token is a space.
      if (text[i] == '\n' && std::exchange(in_line_directive, false)) result += ' ';
      ++i;
      continue;
    }
    const bool is_number = std::isdigit(static_cast<unsigned char>(text[i])) != 0;
    std::string word;
    for (; i < text.size(); ++i) {
      if (is_number && text[i] == '\'' && i + 1 < text.size() && is_word_character(text[i + 1])) continue;
      if (!is_word_character(text[i])) break;
      word += text[i];
    }
    if (word == "line") {
      const std::size_t before = result.find_last_not_of(" \t");
      in_line_directive = in_line_directive || (before != std::string::npos && result[before] == '#');
    }
    if (word == "__VA_ARGS__") make_pasted_comma_optional(result);
    result += word == "_Pragma" ? pragma_operator : word == "__cplusplus" ? language_version : word;
  }
  return result + "\n\n";
}

/// The files of one run. Wave makes paths absolute, so it knows each file by a made-up path.
class Files {
 public:
  Files(std::vector<SourceFile>& files, const FindInclude& find) : files_(&files), find_(&find) {}

  static std::string path_of(std::size_t index) { return std::string(prefix) + std::to_string(index); }

  std::uint32_t index_of(const std::string& path) {
    if (path.starts_with(prefix)) return static_cast<std::uint32_t>(std::stoul(path.substr(prefix.size())));
    return path.starts_with('<') ? 0 : add({path, ""});
  }

  std::optional<std::string> locate(const std::string& name, const std::string& includer, bool quoted) {
    std::optional<SourceFile> file = (*find_)(name, (*files_)[index_of(includer)].name, quoted);
    if (!file) return std::nullopt;
    return path_of(add(std::move(*file)));
  }

  std::string load(const std::string& path) { return text_for_wave((*files_)[index_of(path)].text); }

  std::vector<SourceFile::Stretch>& stretches_of(std::uint32_t index) { return (*files_)[index].stretches; }

 private:
  static constexpr std::string_view prefix = "/anymetal-source-";

  std::uint32_t add(SourceFile file) {
    const auto index = std::ranges::find(*files_, file.name, &SourceFile::name) - files_->begin();
    if (index == std::ssize(*files_)) files_->push_back({file.name, ""});
    if ((*files_)[index].text.empty()) (*files_)[index].text = std::move(file.text);
    return static_cast<std::uint32_t>(index);
  }

  std::vector<SourceFile>* files_;
  const FindInclude* find_;
};

struct Hooks : wave::context_policies::default_preprocessing_hooks {
  struct OpenFile {
    std::string path;
    std::vector<Inclusion>* inclusions;
    std::int64_t hidden_lines = 0;  ///< A line's real number, less the one that `#line` gave it.
    std::optional<std::pair<std::uint32_t, std::size_t>> stretch = {};  ///< Its shown file, and its place there.
  };

  Hooks(Files known, Includes& found)
      : files(known), includes(&found), open_files{{Files::path_of(0), &found.of_main_file}} {}

  template <class Context>
  bool found_directive(const Context&, const WaveToken& token) {
    directive = token.get_position();
    return false;
  }

  template <class Context, class Container>
  void found_line_directive(const Context&, const Container&, unsigned next_line, const std::string& name) {
    OpenFile& open = open_files.back();
    const auto real_line =
        static_cast<std::uint32_t>(static_cast<std::int64_t>(directive.get_line()) + open.hidden_lines);
    open.hidden_lines = std::int64_t{real_line} + 1 - next_line;
    if (open.stretch) {
      SourceFile::Stretch& ended = files.stretches_of(open.stretch->first)[open.stretch->second];
      ended.count = real_line - ended.real_line;
    }
    const std::uint32_t real_file = files.index_of(open.path);
    const std::uint32_t shown_file = files.index_of(name.empty() ? to_string(directive.get_file()) : name);
    open.stretch = {shown_file, files.stretches_of(shown_file).size()};
    files.stretches_of(shown_file).push_back({next_line, real_file, real_line + 1});
  }

  template <class Context>
  bool found_include_directive(const Context&, const std::string&, bool) {
    const OpenFile& includer = open_files.back();
    const auto line = static_cast<std::uint32_t>(directive.get_line());
    includer.inclusions->push_back({.line = static_cast<std::uint32_t>(line + includer.hidden_lines),
                                    .shown_file = files.index_of(to_string(directive.get_file())),
                                    .shown_line = line});
    is_including = true;
    return false;
  }

  template <class Context>
  bool locate_include_file(Context&, std::string& path, bool is_system, const char*, std::string& folder,
                           std::string& native_name) {
    const std::optional<std::string> found = files.locate(path, open_files.back().path, !is_system);
    if (!found) return false;
    if (std::exchange(is_including, false)) {
      open_files.back().inclusions->back().file = files.index_of(*found);
    } else {
      includes->probed.insert(path);
    }
    path = folder = native_name = *found;
    return true;
  }

  template <class Context>
  void opened_include_file(const Context&, const std::string&, const std::string& path, bool) {
    Inclusion& inclusion = open_files.back().inclusions->back();
    inclusion.is_read = true;
    open_files.push_back({path, &inclusion.inclusions});
  }

  template <class Context>
  void returning_from_include_file(const Context&) {
    open_files.pop_back();
  }

  template <class Context, class Container>
  bool found_warning_directive(const Context&, const Container&) {
    return true;
  }

  template <class Context, class Container, class Iterator>
  bool expanding_function_like_macro(const Context&, const WaveToken&, const std::vector<WaveToken>&, const Container&,
                                     const WaveToken& call, const std::vector<Container>&, const Iterator&,
                                     const Iterator&) {
    macro_calls.push_back(call.get_position());
    return false;
  }

  template <class Context, class Container>
  bool expanding_object_like_macro(const Context&, const WaveToken&, const Container&, const WaveToken& call) {
    macro_calls.push_back(call.get_position());
    return false;
  }

  /// Moves the tokens of a macro's definition to where it was used. Those of its arguments are there already.
  template <class Context, class Container>
  void rescanned_macro(const Context&, const Container& result) {
    if (macro_calls.empty()) return;
    const Position call = macro_calls.back();
    macro_calls.pop_back();
    if (!macro_calls.empty()) return;
    for (WaveToken& token : const_cast<Container&>(result)) {
      const Position& position = token.get_position();
      if (position.get_file() != call.get_file() || position.get_line() < call.get_line()) token.set_position(call);
    }
  }

  Files files;
  Includes* includes;
  std::vector<OpenFile> open_files;
  Position directive;
  bool is_including = false;
  std::vector<Position> macro_calls;
};

struct LoadFromFiles {
  template <class IterationContext>
  class inner {  // NOLINT(bugprone-crtp-constructor-accessibility): Wave dictates this shape
   public:
    static void init_iterators(IterationContext& context, const Position&, wave::language_support language) {
      using Iterator = typename IterationContext::iterator_type;
      context.text_ = context.ctx.get_hooks().files.load(to_string(context.filename));
      context.first = Iterator(context.text_.begin(), context.text_.end(), Position(context.filename), language);
      context.last = Iterator();
    }

   private:
    std::string text_;
  };
};

using Context = wave::context<std::string::iterator, wave::cpplexer::lex_iterator<WaveToken>, LoadFromFiles, Hooks>;

/// Turns Wave's tokens into ours.
class Collector {
 public:
  Collector(std::vector<Token>& tokens, Files& files) : tokens_(tokens), files_(files) {}

  void add(const WaveToken& token) {
    const wave::token_id id = token;
    std::string text = to_string(token.get_value());
    const bool ends_line = id == wave::T_NEWLINE || id == wave::T_CPPCOMMENT || id == wave::T_EOF;
    if (in_pragma_ && !ends_line) {
      tokens_.back().text += text;
      return;
    }
    in_pragma_ = false;
    if (ends_line || text.empty() || IS_CATEGORY(unsigned{id}, wave::WhiteSpaceTokenType) ||
        IS_CATEGORY(unsigned{id}, wave::EOLTokenType)) {
      touches_previous_ = false;
      return;
    }
    // Wave splits the literals that it does not know, such as 1.0h, 0b11 and 0x1.8p-3f.
    if (touches_previous_ && tokens_.back().kind == Token::Kind::Number &&
        continues_number(tokens_.back().text, text)) {
      tokens_.back().text += text;
      return;
    }
    in_pragma_ = id == wave::T_PP_PRAGMA;
    const Token::Kind kind = in_pragma_ ? Token::Kind::Pragma : kind_of(text);
    const Position& position = token.get_position();
    tokens_.push_back({kind, in_pragma_ ? "" : std::move(text), files_.index_of(to_string(position.get_file())),
                       static_cast<std::uint32_t>(position.get_line())});
    touches_previous_ = true;
    fold_pragma_operator();
  }

 private:
  static bool continues_number(std::string_view number, std::string_view next) {
    if (is_word_character(next[0])) return true;
    if (!number.starts_with("0x") && !number.starts_with("0X")) return false;
    if (next == "+" || next == "-") return number.ends_with('p') || number.ends_with('P');
    return next[0] == '.' && next != "...";
  }

  static Token::Kind kind_of(std::string_view text) {
    if (text.size() > 1 && (text.back() == '"' || text.back() == '\'')) return Token::Kind::Quoted;
    const char lead = text.size() > 1 && text[0] == '.' ? text[1] : text[0];
    if (std::isdigit(static_cast<unsigned char>(lead)) != 0) return Token::Kind::Number;
    return is_word_character(text[0]) ? Token::Kind::Word : Token::Kind::Symbol;
  }

  void fold_pragma_operator() {
    if (tokens_.size() < 4) return;
    const auto call = tokens_.end() - 4;
    if (call[0].text != pragma_operator || call[2].kind != Token::Kind::Quoted) return;
    call[0].kind = Token::Kind::Pragma;
    call[0].text = call[2].text.substr(1, call[2].text.size() - 2);
    tokens_.erase(call + 1, tokens_.end());
  }

  std::vector<Token>& tokens_;
  Files& files_;
  bool touches_previous_ = false;
  bool in_pragma_ = false;
};

template <class Exception>
Preprocessed::Failure describe(const Exception& error, Files& files) {
  std::string message = error.description();
  for (const std::string_view severity : {"warning: ", "error: ", "fatal error: ", "command line error: "}) {
    if (message.starts_with(severity)) message.erase(0, severity.size());
  }
  return {files.index_of(error.file_name()), static_cast<std::uint32_t>(error.line_no()), message};
}

}  // namespace

Preprocessed preprocess(SourceFile main, const std::map<std::string, std::string>& defines, const FindInclude& find) {
  // Wave's grammars and token pools are shared, and are thread-safe only in some builds of Boost.
  static std::mutex wave_mutex;
  const std::scoped_lock lock(wave_mutex);

  std::string text = text_for_wave(main.text);
  Preprocessed result;
  result.files.push_back(std::move(main));
  Files files(result.files, find);
  Collector collector(result.tokens, files);
  try {
    Context context(text.begin(), text.end(), Files::path_of(0).c_str(), Hooks(files, result.includes));
    context.set_language(static_cast<wave::language_support>(wave::support_cpp2a |
                                                             wave::support_option_emit_pragma_directives |
                                                             wave::support_option_no_character_validation));
    context.add_macro_definition(std::string(language_version) + "=201402L");
    for (const auto& [name, value] : defines) context.add_macro_definition((name + "=").append(value));

    const auto end = context.end();
    for (auto token = context.begin(); token != end; ++token) collector.add(*token);
  } catch (const wave::cpp_exception& error) {
    result.failure = describe(error, files);
  } catch (const wave::cpplexer::lexing_exception& error) {
    result.failure = describe(error, files);
  }
  return result;
}

}  // namespace anymetal::msl
