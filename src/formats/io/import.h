/* What the readers of several formats need. */
#pragma once

#include "base/arithmetic.h"
#include "base/id-map.h"
#include "formats/format.h"
#include "formats/io/load-limits.h"
#include "profile/frames.h"

#define STK_NS_PER_US 1000
#define STK_NS_PER_MS 1000000
#define STK_NS_PER_S 1000000000

/* Takes the next line that is not blank, and gives it without blanks around it. */
gboolean stk_import_read_line (StkImport *self, StkSpan *line);

/* For each round of a loop over what is in memory, or whose work its own bytes don't bound. It
 * counts a row, the text that was looked up, and @n_made other bytes. On FALSE, just stop: the
 * loader gives the reason.
 */
gboolean stk_import_may_continue (StkImport *self, gsize n_made);

/* Before interning a stack, which by itself can be too much for the memory that is left. */
static inline gboolean
stk_import_has_room_for_stack (StkImport *self, gsize depth)
{
  const gsize bytes_per_frame = 160;

  return G_LIKELY (depth < 4096) || stk_input_has_room (self->input, depth * bytes_per_frame);
}

/* These set an error and return FALSE. */
gboolean stk_fail_damaged (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);
gboolean stk_fail_cut_short (GError **error, guint64 offset);
gboolean stk_fail_newer (GError **error, const char *title, gint64 version, gint64 newest);

/* Moves all times so that the first event is at 0, and returns by how much. */
gint64 stk_import_start_at_zero (StkImport *self);

/* Stoker notes its metric in the files that it writes for other viewers, as their formats have no
 * place for it. This is the key of that note.
 */
#define STK_NOTE_KEY "stoker"

/* Finds or adds the threads and processes of a file that never uses an id twice. */
typedef struct
{
  StkBuilder *builder;
  StkIdMap processes;
  StkIdMap threads;
} StkThreadTable;

void stk_thread_table_init (StkThreadTable *self, StkBuilder *builder);
void stk_thread_table_clear (StkThreadTable *self);
StkProcessId stk_thread_table_get_process (StkThreadTable *self, gint64 pid);
StkThreadId stk_thread_table_get_thread (StkThreadTable *self, StkProcessId process, gint64 tid);

/* Knows the names of units of time and of memory. @factor leads to @unit. */
gboolean stk_parse_unit (const char *name, StkUnit *unit, gint64 *factor);

/* Rounds @value times @factor, without losing the last digits of a large value. */
gint64 stk_scale (double value, gint64 factor);
/* Rounds one of a series, so that the series keeps its sum. @remainder starts at 0. */
gint64 stk_round_with_carry (double value, double *remainder);

/* An element of an array that clears new ones, grown to hold it. */
static inline gpointer
stk_array_slot (GArray *array, guint index)
{
  if (G_UNLIKELY (index >= array->len))
    g_array_set_size (array, index + 1);
  return array->data + (gsize) index * g_array_get_element_size (array);
}
