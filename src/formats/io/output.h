/* Writes text in pieces. The first failure is kept for the end, and what follows it is dropped. */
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

/* A comma, unless it would be the first thing in a JSON array or object. */
void stk_output_comma (StkOutput *self);
void stk_output_integer (StkOutput *self, gint64 value);
/* @value divided by ten to the power of @n_decimals, exactly and in no locale. */
void stk_output_decimal (StkOutput *self, gint64 value, guint n_decimals);
/* These take any bytes. The first adds the quotes. */
void stk_output_json_string (StkOutput *self, const char *text);
void stk_output_xml_text (StkOutput *self, const char *text);
