// printf and assertions.
#include "ascendtile/framework/debug.h"

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "instructions/call.h"

namespace ascendtile {
namespace {

// `spec` is a conversion's flags, width and precision. The argument's own type is what counts.
std::string Convert(std::string spec, char conversion, const PrintArg& arg) {
  if (arg.kind == PrintArg::kText) return Format((spec + 's').c_str(), arg.text ? arg.text : "(null)");
  const bool wantsReal = std::strchr("fFeEgG", conversion);
  if (arg.kind == PrintArg::kReal || wantsReal) {
    return Format((spec + (wantsReal ? conversion : 'f')).c_str(),
                  arg.kind == PrintArg::kReal ? arg.real : double(arg.integer));
  }
  if (conversion == 'c') return Format((spec + 'c').c_str(), int(arg.integer));
  if (conversion == 'p') return Format("0x%" PRIx64, arg.integer);
  if (!std::strchr("uxXo", conversion))
    return Format((spec + "lld").c_str(), static_cast<long long>(arg.integer));
  const unsigned long long bits = arg.bytes == 4 ? uint32_t(arg.integer) : uint64_t(arg.integer);
  return Format((spec + "ll" + conversion).c_str(), bits);
}

// A conversion of a format, from its `%` on.
struct Conversion {
  explicit Conversion(const char* at) : begin(at) {
    const auto digits = [](const char* from) {
      return from + std::min<size_t>(std::strspn(from, "0123456789"), 3);
    };
    specEnd = digits(at + 1 + std::strspn(at + 1, "-+ #0"));
    if (*specEnd == '.') specEnd = digits(specEnd + 1);
    letter = specEnd + std::strspn(specEnd, "hlzjt");
  }
  bool IsAmong(const char* letters) const { return *letter && std::strchr(letters, *letter); }
  std::string Text() const { return {begin, letter + !!*letter}; }

  const char *begin, *specEnd, *letter;
};

// A conversion that is malformed or has no argument is printed as it stands.
std::string Render(const char* format, const PrintArg* args, size_t count) {
  std::string text;
  for (const char* at = format; *at;) {
    if (*at != '%' || at[1] == '%') {
      text += *at;
      at += *at == '%' ? 2 : 1;
      continue;
    }
    const Conversion conversion(at);
    if (!count || !conversion.IsAmong("diuxXocspfFeEgG")) {
      text += *at++;
      continue;
    }
    text += Convert({at, conversion.specEnd}, *conversion.letter, *args++);
    --count;
    at = conversion.letter + 1;
  }
  return text;
}

// The kernel has checked an index of its own, and can run on without the access.
void ReportIndex(Core& core, Site site, const std::string& text) {
  const auto& checks = core.stream().checks;
  if (checks.level == CheckLevel::kOff) return;
  const char* remedy =
      "correct the index; if it stands for padding, test it first, or put the comment "
      "`ascendtile: allow[out-of-bounds]` on this line";
  const Severity severity = checks.pad ? Severity::kWarning : Severity::kUndefined;
  core.AddFinding("index", {ErrorKind::kOutOfBounds, {site, text}, {}, remedy, severity});
}

bool ChipHas(const Conversion& conversion) {
  const std::string length(conversion.begin + 1, conversion.letter);
  return conversion.IsAmong("diux") ? length.empty() || length == "l" || length == "ll"
                                    : conversion.IsAmong("fFsp") && length.empty();
}

bool Suits(const Conversion& conversion, const PrintArg& arg) {
  if (arg.kind == PrintArg::kText) return conversion.IsAmong("sp");
  return conversion.IsAmong(arg.kind == PrintArg::kReal ? "fF" : "diuxp");
}

// The first thing that the chip's `printf` would not print as C's does, or nothing.
std::string FindUnprintable(const char* format, const PrintArg* args, size_t count) {
  size_t used = 0;
  for (const char* at = format; *at; ++at) {
    if (uint8_t(*at) < ' ' && *at != '\n')
      return Format("prints no control character but newline on the chip, and has character %d", *at);
    if (*at != '%') continue;
    if (*++at == '%') continue;
    const Conversion conversion(at - 1);
    if (!ChipHas(conversion)) return "has no " + conversion.Text() + " on the chip";
    if (used < count && !Suits(conversion, args[used]))
      return Format("has %s for value %zu, which is of another type", conversion.Text().c_str(), used + 1);
    ++used;
  }
  return used == count ? "" : Format("has a format for %zu values, and is given %zu", used, count);
}

}  // namespace

void Print(const char* format, const PrintArg* args, size_t count, Site site) {
  Core* core = Core::Running();
  if (!core) return void(std::fputs(Render(format, args, count).c_str(), stdout));

  if (const std::string fault = FindUnprintable(format, args, count); !fault.empty()) {
    Call("printf", PIPE_S, site)
        .ReportIllegal(Severity::kLatent, "format", fault,
                       "give each value one of %d, %i, %u, %x (also with l or ll), %f, %s and %p, with no "
                       "width or precision");
  }
  core->Print(Render(format, args, count));
}

void PrintTime(uint32_t label) {
  const PrintArg args[] = {label, SystemTicks()};
  Print("TimeStamp: desc=%u, cycle=%d\n", args, 2, {});
}

// Host code shares the macro with device code, and ends as the C library's `assert` would end it.
void FailAssertion(const char* format, const PrintArg* args, size_t count, Site site) {
  std::string text = Render(format, args, count);
  while (!text.empty() && text.back() == '\n') text.pop_back();
  if (Core* core = Core::Running()) {
    const std::string label = Name(ErrorKind::kOutOfBounds) + std::string(": ");
    if (text.rfind(label, 0) == 0)
      return ReportIndex(*core, core->Attribute(site), text.substr(label.size()));
    core->Fail(ErrorKind::kAssertion, {core->Attribute(site), std::move(text)});
  }
  std::fflush(stdout);
  std::fprintf(stderr, "%s:%d: error[%s]: %s\n", site.file, site.line, Name(ErrorKind::kAssertion),
               text.c_str());
  std::abort();
}

}  // namespace ascendtile

#ifdef __GLIBC__
void ascendtile_assert_fail(const char* condition, const char* file, unsigned line, const char*) noexcept {
  ascendtile::AssertionFailed({file, int(line)}, condition);
  std::abort();
}
#endif
