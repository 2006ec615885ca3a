#include "formats/io/json-writer.h"

#include "base/text.h"

static void
print (void *output, const char *text, size_t length)
{
  g_string_append_len (((StkOutput *) output)->text, text, (gssize) length);
  stk_output_pass_on (output);
}

void
stk_json_start (StkJsonWriter *self, const StkExport *export)
{
  *self = (StkJsonWriter){ stk_output_start (export), yajl_gen_alloc (NULL) };
  yajl_gen_config (self->generator, yajl_gen_print_callback, print, &self->output);
  yajl_gen_map_open (self->generator);
}

gboolean
stk_json_finish (StkJsonWriter *self, GError **error)
{
  yajl_gen_map_close (self->generator);
  yajl_gen_free (self->generator);
  stk_output_text (&self->output, "\n");
  return stk_output_finish (&self->output, error);
}

static yajl_gen
put_key (StkJsonWriter *self, const char *key)
{
  if (key != NULL)
    yajl_gen_string (self->generator, (const guchar *) key, strlen (key));
  return self->generator;
}

void
stk_json_open_object (StkJsonWriter *self, const char *key)
{
  yajl_gen_map_open (put_key (self, key));
}

void
stk_json_open_array (StkJsonWriter *self, const char *key)
{
  yajl_gen_array_open (put_key (self, key));
}

void
stk_json_put_string (StkJsonWriter *self, const char *key, const char *text)
{
  g_autofree char *clean = stk_text_clean (text, -1);

  yajl_gen_string (put_key (self, key), (const guchar *) clean, strlen (clean));
}

void
stk_json_put_decimal (StkJsonWriter *self, const char *key, gint64 value, guint n_decimals)
{
  char digits[STK_DECIMAL_SIZE];
  const char *start = stk_spell_decimal (digits, value, n_decimals);

  yajl_gen_number (put_key (self, key), start, digits + sizeof digits - start);
}

void
stk_json_put_literal (StkJsonWriter *self, const char *key, const char *json)
{
  yajl_gen_number (put_key (self, key), json, strlen (json));
}
