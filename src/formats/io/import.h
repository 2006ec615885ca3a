/* A file may be damaged, cut short or made to exhaust memory, and every format must deal with that
 * alike. An import is one reading of a file: the input, the builder, and what all readers need.
 */
#pragma once

#include "base/arithmetic.h"
#include "base/id-map.h"
#include "formats/io/input.h"
#include "formats/io/load-limits.h"
#include "profile/frames.h"

#define STK_NS_PER_US 1000
#define STK_NS_PER_MS 1000000
#define STK_NS_PER_S 1000000000

typedef struct
{
  const char *const *symbol_folders; /* binaries and debug files to name frames from, or NULL */
  const char *sysroot;               /* a copy of the recording machine's file system, or NULL */
  StkProgressFunc progress;          /* called on the loading thread */
  gpointer progress_data;
  gboolean debuginfod;                                     /* the user allows downloads */
  void (*tell) (const char *line, gpointer progress_data); /* about those, on any thread; or NULL */

  /* A capture's events are summed up beyond this size, or at 0 beyond a default. If the range is
   * not empty, its totals are those that must stay exact, and it is the last to lose detail.
   */
  guint64 max_event_bytes;
  gint64 from_ns;
  gint64 to_ns;
} StkLoadOptions;

/* How the frames that a reader leaves unnamed get their names. */
typedef enum
{
  STK_NAMING_ON_REQUEST, /* only if the options give a place to look for debug files */
  STK_NAMING_OFFSETS,    /* always; the frames hold file offsets */
  STK_NAMING_RELATIVE,   /* always; they hold addresses less that of the module's first segment */
  STK_NAMING_DONE,       /* the reader has seen to it */
} StkNaming;

/* One reading of a file. */
typedef struct
{
  StkInput *input; /* at offset 0 */
  StkBuilder *builder;
  const StkLoadOptions *options; /* never NULL */
  GCancellable *cancellable;
  StkNaming naming; /* for the reader to set */
} StkImport;

/* Marks the profile as truncated, with a notice that says where the file stops making sense. */
void stk_import_mark_truncated (StkImport *self, guint64 offset);
/* Counts the line just read as one that made no sense. The first one gets a notice. */
void stk_import_skip_line (StkImport *self);
/* Takes the next line that is not blank, and gives it without blanks around it. */
gboolean stk_import_read_line (StkImport *self, StkStr *line);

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

/* Adds @frames, an array of StkFrameId from the innermost, to @caller. */
StkStackId stk_import_intern_stack (StkImport *self, StkStackId caller, const GArray *frames);
/* The frame of a line such as "memcpy+0x1a" or "0x7f3a10", which has no name. */
StkFrameId stk_import_intern_symbol (StkImport *self, StkStr text, StkModuleId module);
/* For a file that has labels, not threads: the thread that stands for @label, or 0 for none. */
StkThreadId stk_import_intern_label (StkImport *self, StkIdMap *threads, StkStringId label);

/* Checks all that was read. A reader checks for itself only where it would else run wild. */
gboolean stk_import_check_limits (StkImport *self, GError **error);

/* These set an error and return FALSE. */
gboolean stk_fail_damaged (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);
gboolean stk_fail_at_line (StkImport *self, GError **error);
gboolean stk_fail_cut_short (GError **error, guint64 offset);
gboolean stk_fail_newer (GError **error, const char *title, gint64 version, gint64 newest);

/* Moves all times so that the first event is at 0, and returns by how much. */
gint64 stk_import_start_at_zero (StkImport *self);

/* Stoker notes its metric in the files that it writes for other viewers, as their formats have no
 * place for it. This is the key of that note.
 */
#define STK_NOTE_KEY "stoker"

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
