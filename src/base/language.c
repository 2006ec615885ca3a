#include "base/language.h"

#include <string.h>

static const struct
{
  const char *name;
  const char *const extensions[10];
} languages[STK_N_LANGUAGES] = {
  [STK_LANGUAGE_UNKNOWN] = { "" },
  [STK_LANGUAGE_C] = { "c", { "c" } },
  [STK_LANGUAGE_CXX] = { "c++", { "cc", "cpp", "cxx", "C", "hh", "hpp", "hxx", "tcc", "ipp" } },
  [STK_LANGUAGE_RUST] = { "rust", { "rs" } },
  [STK_LANGUAGE_GO] = { "go", { "go" } },
  [STK_LANGUAGE_PYTHON] = { "python", { "py", "pyw", "pyx" } },
  [STK_LANGUAGE_JAVASCRIPT] = { "javascript", { "js", "mjs", "cjs", "jsx", "ts", "mts", "tsx" } },
  [STK_LANGUAGE_JAVA] = { "java", { "java", "kt", "scala", "groovy", "clj" } },
  [STK_LANGUAGE_RUBY] = { "ruby", { "rb", "rake", "erb" } },
  [STK_LANGUAGE_PHP] = { "php", { "php", "phtml" } },
  [STK_LANGUAGE_CSHARP] = { "c#", { "cs", "fs" } },
  [STK_LANGUAGE_PERL] = { "perl", { "pl", "pm" } },
  [STK_LANGUAGE_LUA] = { "lua", { "lua" } },
};

const char *
stk_language_get_name (StkLanguage language)
{
  g_return_val_if_fail (language < STK_N_LANGUAGES, "");

  return languages[language].name;
}

StkLanguage
stk_language_from_path (const char *path)
{
  const char *dot;

  g_return_val_if_fail (path != NULL, STK_LANGUAGE_UNKNOWN);

  dot = strrchr (path, '.');
  for (StkLanguage language = 0; dot != NULL && language < STK_N_LANGUAGES; language++)
    if (g_strv_contains (languages[language].extensions, dot + 1))
      return language;
  return STK_LANGUAGE_UNKNOWN;
}
