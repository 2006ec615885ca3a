/* The one place where foreign bytes become text that is safe to show. */
#pragma once

#include <glib.h>

/* Whether @text is valid UTF-8 with no control characters. */
gboolean stk_text_is_clean (const char *text, gsize length);

/* Spells each invalid byte and each byte of a control character as \xNN, so that different names
 * stay different. A @length of -1 means up to the NUL.
 */
char *stk_text_clean (const char *text, gssize length);
