/* An export can be far larger than memory, and a check after every write buries its writer. So text
 * goes out in pieces, and the first failure is kept for the end.
 */
#pragma once

#include "formats/export.h"

typedef struct
{
  GString *text; /* not yet written; append to it freely */
  GOutputStream *stream;
  GCancellable *cancellable;
  GError *error;
} StkOutput;

StkOutput stk_output_start (const StkExport *export);
/* Writes the text once there is enough of it. Returns FALSE when there is no use in going on. */
gboolean stk_output_pass_on (StkOutput *self);
/* Writes the rest and frees what @self holds. */
gboolean stk_output_finish (StkOutput *self, GError **error);

static inline void
stk_output_text (StkOutput *self, const char *text)
{
  g_string_append (self->text, text);
}

#define STK_DECIMAL_SIZE 48

/* Spells @value divided by ten to the power of @n_decimals, exactly and in no locale, at the end of
 * STK_DECIMAL_SIZE @digits. Returns where the text starts; it is not terminated.
 */
const char *stk_spell_decimal (char *digits, gint64 value, guint n_decimals);
void stk_output_decimal (StkOutput *self, gint64 value, guint n_decimals);
void stk_output_integer (StkOutput *self, gint64 value);
/* @text may be any bytes. */
void stk_output_xml_text (StkOutput *self, const char *text);
