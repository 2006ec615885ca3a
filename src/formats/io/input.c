#include "config.h"

#include "formats/io/input.h"

#include <gio/gfiledescriptorbased.h>
#include <glib/gi18n.h>
#include <string.h>

#include "base/error.h"
#include "base/memory-limits.h"
#include "formats/io/load-limits.h"
#include "formats/io/unwrap.h"

#define READ_SIZE (128 << 10)
#define MEMORY_CHECK_BYTES (1 << 20)
#define MAX_WRAPPINGS 3 /* UTF-16 in gzip, gzipped again by a web server */
#define UTF8_MARK "\xef\xbb\xbf"

/* The bytes at one stage of unwrapping. */
typedef struct _Layer Layer;
struct _Layer
{
  guint8 *buffer;
  gsize capacity;
  gsize start;
  gsize end;
  guint64 n_filled;
  gboolean has_ended;
  Layer *source; /* NULL for the file's own bytes */
  StkUnwrapper *unwrapper;
};

struct _StkInput
{
  Layer layers[MAX_WRAPPINGS + 1];
  Layer *top;
  GInputStream *stream;
  guint64 size;
  GCancellable *cancellable;
  StkProgressFunc progress;
  gpointer progress_data;
  GError *error;
  gboolean is_truncated;
  StkMemoryUse memory_at_start;
  guint64 n_unchecked;
  guint64 n_made;

  guint64 line_number;
  gboolean is_line_unfinished;
};

StkInput *
stk_input_new (GInputStream *stream, guint64 size, GCancellable *cancellable)
{
  StkInput *self;

  g_return_val_if_fail (G_IS_INPUT_STREAM (stream), NULL);

  self = g_new0 (StkInput, 1);
  self->top = &self->layers[0];
  self->stream = g_object_ref (stream);
  self->size = size;
  self->memory_at_start = stk_memory_get_use ();
  g_set_object (&self->cancellable, cancellable);
  return self;
}

void
stk_input_free (StkInput *self)
{
  for (Layer *layer = self->top; layer != NULL; layer = layer->source)
    {
      if (layer->unwrapper != NULL)
        layer->unwrapper->free (layer->unwrapper);
      g_free (layer->buffer);
    }
  g_object_unref (self->stream);
  g_clear_object (&self->cancellable);
  g_clear_error (&self->error);
  g_free (self);
}

void
stk_input_set_progress (StkInput *self, StkProgressFunc progress, gpointer data)
{
  self->progress = progress;
  self->progress_data = data;
}

static guint64
get_layer_offset (const Layer *layer)
{
  return layer->n_filled - (layer->end - layer->start);
}

static gboolean
fail_for_memory (StkInput *self)
{
  g_set_error_literal (&self->error, STK_ERROR, STK_ERROR_LIMIT,
                       _ ("It needs more memory than Stoker may use here; open it on a larger "
                          "machine, or raise “ulimit -v” or the container's limit"));
  return FALSE;
}

guint64
stk_input_get_plain_size (StkInput *self)
{
  return self->top->source == NULL ? self->size : 0;
}

gboolean
stk_input_may_continue (StkInput *self, gsize n_worked)
{
  if (self->error != NULL || g_cancellable_set_error_if_cancelled (self->cancellable, &self->error))
    return FALSE;
  self->n_unchecked += n_worked;
  if (self->n_unchecked < MEMORY_CHECK_BYTES)
    return TRUE;
  self->n_unchecked = 0;
  return stk_input_has_room (self, 0);
}

gboolean
stk_input_has_room (StkInput *self, guint64 size)
{
  return self->error == NULL
         && (stk_memory_has_room (self->memory_at_start, size) || fail_for_memory (self));
}

static gboolean
is_out_of_proportion (guint64 n_made, guint64 n_taken)
{
  return n_made > STK_LIMIT_FREE_EXPANSION && n_made / STK_LIMIT_EXPANSION > n_taken;
}

gboolean
stk_input_may_expand (StkInput *self, guint64 n_made)
{
  self->n_made += n_made;
  if (G_UNLIKELY (is_out_of_proportion (self->n_made, self->top->n_filled)) && self->error == NULL)
    g_set_error (&self->error, STK_ERROR, STK_ERROR_LIMIT,
                 _ ("Its records unpack to more than %u times their size, which no real ones do"),
                 STK_LIMIT_EXPANSION);
  return stk_input_may_continue (self, n_made);
}

static gboolean
make_room (StkInput *self, Layer *layer)
{
  gsize size = layer->end - layer->start;
  gsize capacity = MAX (2 * layer->capacity, 2 * READ_SIZE);
  guint8 *buffer;

  if (layer->start > 0)
    memmove (layer->buffer, layer->buffer + layer->start, size);
  layer->start = 0;
  layer->end = size;
  if (layer->capacity - size >= READ_SIZE)
    return TRUE;

  buffer = g_try_realloc (layer->buffer, capacity);
  if (buffer == NULL)
    return fail_for_memory (self);
  layer->buffer = buffer;
  layer->capacity = capacity;
  return TRUE;
}

static gsize
read_stream (StkInput *self, Layer *layer)
{
  gssize size = g_input_stream_read (self->stream, layer->buffer + layer->end, READ_SIZE,
                                     self->cancellable, &self->error);

  if (size > 0 && self->progress != NULL)
    self->progress (layer->n_filled + size, self->size, self->progress_data);
  return MAX (size, 0);
}

static void fill (StkInput *self, Layer *layer, gsize n_wanted);

static gsize
read_wrapped (StkInput *self, Layer *layer)
{
  Layer *source = layer->source;
  StkUnwrapStep step = { .out = layer->buffer + layer->end, .out_size = READ_SIZE };

  if (is_out_of_proportion (layer->n_filled, get_layer_offset (&self->layers[0])))
    g_set_error (&self->error, STK_ERROR, STK_ERROR_LIMIT,
                 _ ("It unpacks to more than %u times its size; if that is right, unpack it first"),
                 STK_LIMIT_EXPANSION);

  while (step.out_size == READ_SIZE)
    {
      const char *damage;
      gsize n_offered;

      fill (self, source, STK_UNWRAP_MIN_STEP);
      if (self->error != NULL)
        return 0;

      step.in = source->buffer + source->start;
      step.in_size = n_offered = source->end - source->start;
      damage = layer->unwrapper->convert (layer->unwrapper, &step);
      source->start += n_offered - step.in_size;
      if (damage == stk_unwrap_no_memory)
        fail_for_memory (self);
      else if (damage != NULL)
        g_set_error (&self->error, STK_ERROR, STK_ERROR_CORRUPT,
                     _ ("It is damaged near offset %llu (%s); get another copy"),
                     (unsigned long long) get_layer_offset (source), damage);
      else if (step.in_size == n_offered && step.out_size == READ_SIZE)
        {
          self->is_truncated |= !layer->unwrapper->is_whole;
          break;
        }
    }
  return READ_SIZE - step.out_size;
}

/* This also lets AddressSanitizer see a parser that reads past the end. */
static void
drop_spare_room (Layer *layer)
{
  layer->capacity = MAX (layer->end, 1);
  layer->buffer = g_realloc (layer->buffer, layer->capacity);
}

static void
fill (StkInput *self, Layer *layer, gsize n_wanted)
{
  while (layer->end - layer->start < n_wanted && !layer->has_ended)
    {
      gsize size = 0;

      if (stk_input_may_continue (self, layer == self->top ? READ_SIZE : 0)
          && make_room (self, layer))
        size = layer->source != NULL ? read_wrapped (self, layer) : read_stream (self, layer);
      layer->end += size;
      layer->n_filled += size;
      layer->has_ended = size == 0;
      if (layer->has_ended)
        drop_spare_room (layer);
    }
}

const guint8 *
stk_input_peek (StkInput *self, gsize n_wanted, gsize *size)
{
  Layer *top = self->top;

  fill (self, top, n_wanted);
  *size = top->end - top->start;
  return top->buffer != NULL ? top->buffer + top->start : (const guint8 *) "";
}

void
stk_input_unwrap (StkInput *self)
{
  gsize size;
  const guint8 *head = stk_input_peek (self, STK_UNWRAP_MIN_STEP, &size);
  StkUnwrapper *unwrapper;

  while (self->top < &self->layers[MAX_WRAPPINGS]
         && (unwrapper = stk_unwrapper_new (head, size)) != NULL)
    {
      self->top[1] = (Layer){ .source = self->top, .unwrapper = unwrapper };
      self->top++;
      head = stk_input_peek (self, STK_UNWRAP_MIN_STEP, &size);
    }
  if (size >= strlen (UTF8_MARK) && memcmp (head, UTF8_MARK, strlen (UTF8_MARK)) == 0)
    stk_input_skip (self, strlen (UTF8_MARK));
}

gboolean
stk_input_skip (StkInput *self, guint64 size)
{
  while (size > 0)
    {
      gsize n_held;

      stk_input_peek (self, 1, &n_held);
      if (n_held == 0)
        return FALSE;
      self->top->start += MIN (size, n_held);
      size -= MIN (size, n_held);
    }
  return TRUE;
}

static GBytes *
map_rest (StkInput *self)
{
  guint64 offset = stk_input_get_offset (self);
  g_autoptr (GMappedFile) file = NULL;
  g_autoptr (GBytes) bytes = NULL;

  if (self->top->source != NULL || self->size == 0 || !G_IS_FILE_DESCRIPTOR_BASED (self->stream))
    return NULL;
  file = g_mapped_file_new_from_fd (
      g_file_descriptor_based_get_fd (G_FILE_DESCRIPTOR_BASED (self->stream)), FALSE, NULL);
  if (file == NULL || g_mapped_file_get_length (file) < offset)
    return NULL;

  bytes = g_mapped_file_get_bytes (file);
  self->top->n_filled = g_bytes_get_size (bytes);
  return g_bytes_new_from_bytes (bytes, offset, g_bytes_get_size (bytes) - offset);
}

GBytes *
stk_input_read_all (StkInput *self)
{
  Layer *top = self->top;
  GBytes *bytes = map_rest (self);

  if (bytes == NULL)
    {
      gsize size;
      const guint8 *rest = stk_input_peek (self, G_MAXSIZE, &size);

      bytes = g_bytes_new_with_free_func (rest, size, g_free, g_steal_pointer (&top->buffer));
    }
  top->start = top->end = 0;
  top->has_ended = TRUE;
  return bytes;
}

/* Reads on until the buffer holds a line's end, which it returns, or the input ends. */
static const char *
fill_line (StkInput *self)
{
  for (gsize n_searched = 0;;)
    {
      gsize size;
      const char *text = (const char *) stk_input_peek (self, n_searched + READ_SIZE, &size);
      const char *end = memchr (text + n_searched, '\n', size - n_searched);

      if (end != NULL || self->top->has_ended)
        return end;
      if (size > STK_LIMIT_LINE_BYTES && self->error == NULL)
        g_set_error (&self->error, STK_ERROR, STK_ERROR_LIMIT,
                     _ ("Line %llu is longer than the limit of %u MiB"),
                     (unsigned long long) self->line_number + 1, STK_LIMIT_LINE_BYTES >> 20);
      n_searched = size;
    }
}

gboolean
stk_input_read_line (StkInput *self, StkStr *line)
{
  Layer *top = self->top;
  const char *end = NULL;

  if (G_LIKELY (top->start < top->end))
    end = memchr (top->buffer + top->start, '\n', top->end - top->start);
  if (G_UNLIKELY (end == NULL))
    {
      end = fill_line (self);
      if (self->error != NULL || top->start == top->end)
        return FALSE;
      self->is_line_unfinished = end == NULL;
    }

  line->start = (const char *) top->buffer + top->start;
  line->end = end != NULL ? end : (const char *) top->buffer + top->end;
  top->start += line->end - line->start + (end != NULL);
  while (line->end > line->start && (guchar) line->end[-1] <= ' '
         && g_ascii_isspace (line->end[-1]))
    line->end--;
  self->line_number++;
  return TRUE;
}

void
stk_input_skip_lines (StkInput *self, gsize size, gsize n_lines)
{
  stk_input_skip (self, size);
  self->line_number += n_lines;
}

gboolean
stk_input_is_line_unfinished (StkInput *self)
{
  return self->is_line_unfinished;
}

guint64
stk_input_get_line_number (StkInput *self)
{
  return self->line_number;
}

guint64
stk_input_get_offset (StkInput *self)
{
  return get_layer_offset (self->top);
}

gboolean
stk_input_is_truncated (StkInput *self)
{
  return self->is_truncated;
}

gboolean
stk_input_check (StkInput *self, GError **error)
{
  if (self->error == NULL)
    return !g_cancellable_set_error_if_cancelled (self->cancellable, error);
  g_propagate_error (error, g_error_copy (self->error));
  return FALSE;
}
