/* Debug information, interpreters and other profilers' files all say which language a function is
 * in, each in its own way. This is the one list. Captures store the values: never renumber them.
 */
#pragma once

#include <glib.h>

typedef enum
{
  STK_LANGUAGE_UNKNOWN,
  STK_LANGUAGE_C,
  STK_LANGUAGE_CXX,
  STK_LANGUAGE_RUST,
  STK_LANGUAGE_GO,
  STK_LANGUAGE_PYTHON,
  STK_LANGUAGE_JAVASCRIPT, /* also TypeScript */
  STK_LANGUAGE_JAVA,       /* also the JVM's other languages */
  STK_LANGUAGE_RUBY,
  STK_LANGUAGE_PHP,
  STK_LANGUAGE_CSHARP, /* also .NET's other languages */
  STK_LANGUAGE_PERL,
  STK_LANGUAGE_LUA,
  STK_N_LANGUAGES
} StkLanguage;

/* For scripts: "c++", "python"; empty for STK_LANGUAGE_UNKNOWN. */
const char *stk_language_get_name (StkLanguage language);
/* Whether it is compiled ahead of time, into a binary. An unknown language counts. */
static inline gboolean
stk_language_is_native (StkLanguage language)
{
  return language <= STK_LANGUAGE_GO;
}

/* The language that a source file's extension tells. A ".h" tells none. */
StkLanguage stk_language_from_path (const char *path);
