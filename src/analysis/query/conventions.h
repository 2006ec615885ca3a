/* Each language keeps its standard library and its packages in folders of its own, and marks its
 * names in its own way. origin.c asks these conventions; a new language is one entry in their
 * table.
 */
#pragma once

#include "base/language.h"

typedef enum
{
  STK_CONVENTION_RUNTIME_PATH,
  STK_CONVENTION_LIBRARY_PATH, /* captures the package */
  STK_CONVENTION_RUNTIME_NAME,
  STK_CONVENTION_LIBRARY_NAME, /* captures the package */
  STK_CONVENTION_TELLING_NAME, /* proves that its module has code in the language */
  STK_CONVENTION_USUAL_NAME,   /* is then taken to be in the language */
  STK_N_CONVENTIONS
} StkConvention;

/* If @package is not NULL, a match puts there what the convention captures. Thread-safe. */
gboolean stk_convention_matches (StkLanguage language,
                                 StkConvention convention,
                                 const char *text,
                                 char **package);

/* Compiles a constant @pattern on the first call from any thread, and keeps it in @regex. */
GRegex *stk_regex_get (GRegex **regex, const char *pattern);
/* Whether that finds a match near the start of @text, which may be of any length. */
gboolean stk_regex_matches (GRegex **regex, const char *pattern, const char *text);
