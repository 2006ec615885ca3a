#include "symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* libiberty's own limit refuses symbols over 1 KiB, which templates often exceed. It needs a few
 * hundred bytes of stack for each byte of the symbol. */
#define MAX_MANGLED_LENGTH 4096
/* Back-references let a short symbol stand for gigabytes of text. */
#define MAX_DEMANGLED_LENGTH 65536

typedef int (*Demangler) (const char *, int, demangle_callbackref, void *);

typedef struct
{
  GString *text;
  jmp_buf give_up;
} Output;

gboolean
stk_is_mangled (const char *symbol)
{
  return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

StkLanguage
stk_get_mangled_language (const char *symbol)
{
  /* Rust's legacy symbols are C++ names whose last part is a hash. */
  const char *hash = g_strrstr (symbol, "17h");

  if (!stk_is_mangled (symbol))
    return STK_LANGUAGE_UNKNOWN;
  return symbol[1] == 'R' || (hash != NULL && strspn (hash + 3, "0123456789abcdef") == 16)
             ? STK_LANGUAGE_RUST
             : STK_LANGUAGE_CXX;
}

static gboolean
is_clone_suffix (const char *word)
{
  static const char *const words[] = { "__uniq", "clone",       "cold",       "constprop",
                                       "isra",   "llvm",        "localalias", "lto_priv",
                                       "part",   "specialized", NULL };

  return (*word != '\0' && word[strspn (word, "0123456789")] == '\0')
         || g_strv_contains (words, word);
}

static void
strip_suffixes (char *symbol)
{
  char *version = strchr (symbol, '@');
  char *dot;

  if (version != NULL && version != symbol)
    *version = '\0';
  /* Its hash is in hexadecimal in some versions. */
  if ((dot = strstr (symbol, ".llvm.")) != NULL && dot != symbol)
    *dot = '\0';
  while ((dot = strrchr (symbol, '.')) != NULL && dot != symbol && is_clone_suffix (dot + 1))
    *dot = '\0';
}

static void
append_piece (const char *piece, size_t length, void *data)
{
  Output *output = data;

  g_string_append_len (output->text, piece, length);
  if (output->text->len > MAX_DEMANGLED_LENGTH)
    longjmp (output->give_up, 1);
}

static gboolean
try_demangler (Demangler demangler, const char *symbol, int options, GString *text)
{
  Output output = { .text = g_string_truncate (text, 0) };

  if (setjmp (output.give_up) != 0)
    return FALSE;
  return demangler (symbol, options, append_piece, &output) != 0;
}

char *
stk_demangle (const char *symbol)
{
  /* glibc's prefix for the internal alias of a public function. */
  g_autofree char *bare = g_strdup (g_str_has_prefix (symbol, "__GI_") ? symbol + 5 : symbol);
  g_autoptr (GString) text = NULL;

  strip_suffixes (bare);
  if (!stk_is_mangled (bare) || strlen (bare) > MAX_MANGLED_LENGTH)
    return g_steal_pointer (&bare);

  /* Rust's legacy symbols are also valid C++, so Rust goes first. */
  text = g_string_new (NULL);
  if (try_demangler (rust_demangle_callback, bare, DMGL_PARAMS, text)
      || try_demangler (cplus_demangle_v3_callback, bare,
                        DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, text))
    return g_string_free (g_steal_pointer (&text), FALSE);
  return g_steal_pointer (&bare);
}
