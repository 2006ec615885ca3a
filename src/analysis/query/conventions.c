#include "analysis/query/conventions.h"

#include <string.h>

#define C_RUNTIME_PATH                                                                             \
  "/include/(c\\+\\+/|([^/]+/)?(bits|sys|gnu)/|std(io|lib)\\.h|ctype\\.h)"                         \
  "|/lib(64)?/(gcc|clang|llvm[^/]*)/|/libstdc\\+\\+-v3/|(^|/)\\.\\./sysdeps/"
#define C_LIBRARY_PATH                                                                             \
  "(?:^/usr/(?:local/)?include/(?:\\w+-linux-\\w+/)?|/vcpkg_installed/[^/]+/include/"              \
  "|/(?:third[-_]?party|3rdparty|subprojects|vendor|_deps|\\.conan2?/(?:p|data))/)([^/.]+)"
/* As they are called in a program that is linked statically. */
#define C_RUNTIME_NAME                                                                             \
  "^(_start|start_thread|_*clone3?|syscall|(clock_nano|nano|u)?sleep|[mc]alloc|realloc|free)$"     \
  "|^(__libc_|__GI_|__gthread_|__cxa_|__mem|__str|_*pthread_|_int_|_dl_|_IO_|_Unwind_|je_|tc_)"
/* A template's name may have its return type first. */
#define CXX_RUNTIME_NAME "^([\\w:*& ]+ )?(std|__gnu_cxx|__cxxabiv1)::|^operator (new|delete)"

#define GO_PACKAGES                                                                                \
  "archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors" \
  "|expvar|flag|fmt|go|hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path"      \
  "|plugin|reflect|regexp|runtime|slices|sort|strconv|strings|sync|syscall|testing|text|time"      \
  "|unicode|unique|unsafe|vendor|weak"

#define JAVA_GROUPS                                                                                \
  "org[./](?:apache|springframework|eclipse|hibernate|junit|slf4j|postgresql)"                     \
  "|com[./](?:sun[./]tools|google|fasterxml|mysql|zaxxer)|io[./](?:netty|grpc|vertx)|ch[./]qos"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const char *const patterns[STK_N_LANGUAGES][STK_N_CONVENTIONS] = {
  /* Files and JITs that name no language mostly hold C, or a virtual machine's stubs. */
  [STK_LANGUAGE_UNKNOWN] = {
    C_RUNTIME_PATH,
    C_LIBRARY_PATH,
    C_RUNTIME_NAME "|^(__rust_|__rdl_|(Builtin|BytecodeHandler|Handler|Stub|RegExp):|(I2C|C2I)\\b)"
                   "|^(Interpreter|call_stub|[iv]table (stub|chunks))$",
  },
  [STK_LANGUAGE_C] = { C_RUNTIME_PATH, C_LIBRARY_PATH, C_RUNTIME_NAME },
  [STK_LANGUAGE_CXX] = {
    C_RUNTIME_PATH,
    C_LIBRARY_PATH,
    C_RUNTIME_NAME "|" CXX_RUNTIME_NAME,
    "^(?:[\\w:*& ]+ )?(boost|absl|Eigen|fmt|nlohmann|folly|tbb)::",
  },
  [STK_LANGUAGE_RUST] = {
    "^/rustc/|^/rust/deps/|^/usr/src/rustc|(^|/)library/(core|std|alloc)/src/|/rustlib/src/",
    "(?:/registry/src/[^/]+|/git/checkouts|^/usr/share/cargo/registry|/vendor)/([^/]+?)"
    "(?:-\\d[^/]*)?/",
    /* Also a trait of the standard library, for a type that has no crate. */
    "^[<&*\\[ ]*(mut |const |dyn )?(std|core|alloc|hashbrown)::|^<[^:]* as (std|core|alloc)::"
    "|^(__rust_|__rdl_)",
    "^[<&]*(parking_lot|tokio|rayon|serde|crossbeam|futures|regex)\\w*::",
    "^(std::rt::lang_start|core::ptr::drop_in_place|core::ops::function::|__rust_|__rdl_)"
    "|::\\{\\{closure\\}\\}|::h[0-9a-f]{16}$|^<.* as .*>::",
    "::.*(?<!\\)|\\) const)$",
  },
  [STK_LANGUAGE_GO] = {
    "(^|/go[^/]*/src/|^\\$GOROOT/src/)(" GO_PACKAGES ")/",
    "(?:/pkg/mod/|/vendor/|^(?=[^/]+\\.[^/]+/[^@]*@v))([^@]+)(?:@v|/[^/]*$)",
    "^(" GO_PACKAGES ")(/|\\.(?!\\w+\\.\\w+/|\\w+/))|^(type[:.]|_rt0_)",
    "^((?:golang\\.org/x|google\\.golang\\.org|gopkg\\.in|go\\.uber\\.org)/[^/.]+)",
    "^runtime\\.(main|goexit|mallocgc|mstart|mcall)$|^main\\.main$",
    "^[\\w./%-]+\\.[\\w(]",
  },
  [STK_LANGUAGE_PYTHON] = {
    "/lib(64)?/(python|pypy)\\d[^/]*/|<frozen ",
    "/(?:site|dist)-packages/([^/.]+)",
    "^<(built-in|method) ",
  },
  [STK_LANGUAGE_JAVASCRIPT] = {
    "(^|[ (])(node:|internal/|native |ext:)|^(resource|chrome)://|^self-hosted",
    ".*\\bnode_modules/((?:@[^/]+/)?[^/]+)",
  },
  [STK_LANGUAGE_JAVA] = {
    NULL,
    NULL,
    "^(\\S+ )?L?(java|javax|jdk|sun|com[./]sun(?![./]tools)|kotlin|scala|clojure|groovy)[./]",
    "^(?:\\S+ )?L?((?:" JAVA_GROUPS ")[./]\\w+)",
    "^(\\S+ )?L?java[./]lang[./]",
    "^(\\S+ )?L?[\\w$/]+(\\.|;::)[\\w$<]",
  },
  [STK_LANGUAGE_RUBY] = {
    "/lib(64)?/ruby/|<internal:",
    ".*/gems/([^/]+?)-\\d|/vendor_ruby/([^/.]+)",
    "\\[c function\\]",
  },
  [STK_LANGUAGE_PHP] = {
    "<internal>",
    "/vendor/([^/]+/[^/]+)|^/usr/share/php/([^/.]+)",
  },
  [STK_LANGUAGE_CSHARP] = {
    NULL,
    NULL,
    "(^|\\[)(System|Microsoft\\.(Win32|CSharp|VisualBasic|FSharp))\\.",
    "(?:^|\\[)((?:Microsoft|Newtonsoft|Npgsql|Serilog|Google|Grpc)\\.\\w+)",
    "(^|\\[)System\\.Private\\.CoreLib",
    "\\w(!|\\] )\\w",
  },
  [STK_LANGUAGE_PERL] = { "^/usr/(share|lib/[^/]+)/perl(-base)?/", "/(?:perl5|site_perl)/([^/.]+)" },
  [STK_LANGUAGE_LUA] = { NULL, "/share/lua/[^/]+/([^/.]+)" },
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

GRegex *
stk_regex_get (GRegex **regex, const char *pattern)
{
  if (g_once_init_enter (regex))
    g_once_init_leave (regex, g_regex_new (pattern, G_REGEX_OPTIMIZE | G_REGEX_RAW, 0, NULL));
  return *regex;
}

gboolean
stk_regex_matches (GRegex **regex, const char *pattern, const char *text)
{
  return g_regex_match_full (stk_regex_get (regex, pattern), text,
                             (gssize) strnlen (text, PATH_MAX), 0, 0, NULL, NULL);
}

gboolean
stk_convention_matches (StkLanguage language,
                        StkConvention convention,
                        const char *text,
                        char **package)
{
  /* Text from a file may be of any length, and what tells stands near its start. */
  const gsize max_length = 1024;
  static GRegex *regexes[STK_N_LANGUAGES][STK_N_CONVENTIONS];
  g_autoptr (GMatchInfo) match = NULL;

  g_return_val_if_fail (language < STK_N_LANGUAGES && convention < STK_N_CONVENTIONS, FALSE);

  if (patterns[language][convention] == NULL
      || !g_regex_match_full (
          stk_regex_get (&regexes[language][convention], patterns[language][convention]), text,
          (gssize) strnlen (text, max_length), 0, 0, &match, NULL))
    return FALSE;
  if (package != NULL)
    *package = g_match_info_fetch (match, g_match_info_get_match_count (match) - 1);
  return TRUE;
}
