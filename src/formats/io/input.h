/* Profiles arrive through pipes, compressed, and larger than memory. An input gives their bytes or
 * lines a piece at a time, with gzip, zstd, UTF-16 and byte-order marks unwrapped.
 *
 * A failure or cancellation looks like the end of the input, and is kept for stk_input_check(), so
 * parsers have one case to handle. Offsets count unwrapped bytes. A pointer into the input lasts
 * until the next call that reads.
 */
#pragma once

#include <gio/gio.h>

#include "formats/io/str.h"

typedef struct _StkInput StkInput;

/* Counts the file's own bytes. @total is 0 for a pipe. */
typedef void (*StkProgressFunc) (guint64 done, guint64 total, gpointer data);

/* @size is the stream's length, or 0. */
StkInput *stk_input_new (GInputStream *stream, guint64 size, GCancellable *cancellable);
void stk_input_free (StkInput *self);
void stk_input_set_progress (StkInput *self, StkProgressFunc progress, gpointer data);
/* Looks at the first bytes, and from then on gives what they wrap. */
void stk_input_unwrap (StkInput *self);

/* Returns the next bytes without taking them. @size gets how many there are: at least @n_wanted,
 * unless the input ends first, and often more.
 */
const guint8 *stk_input_peek (StkInput *self, gsize n_wanted, gsize *size);
/* Takes bytes, peeked or not. Returns FALSE if the input ends first. */
gboolean stk_input_skip (StkInput *self, guint64 size);
/* Takes all the rest. A plain file is mapped, not copied. */
GBytes *stk_input_read_all (StkInput *self);

/* Takes a line, and gives it without its end and trailing blanks. Returns FALSE after the last. */
gboolean stk_input_read_line (StkInput *self, StkStr *line);
/* Takes @size peeked bytes that make @n_lines whole lines. */
void stk_input_skip_lines (StkInput *self, gsize size, gsize n_lines);
/* Whether the line just read stopped at the end of the input, with no line end. */
gboolean stk_input_is_line_unfinished (StkInput *self);
guint64 stk_input_get_line_number (StkInput *self);

guint64 stk_input_get_offset (StkInput *self);
/* The offset of the end, or 0 for a pipe or a wrapped file. */
guint64 stk_input_get_plain_size (StkInput *self);
/* Whether compressed data stopped short of its end. */
gboolean stk_input_is_truncated (StkInput *self);
/* For a reader that works through bytes that it has taken: whether the load is neither cancelled
 * nor short of memory, after @n_worked more of them.
 */
gboolean stk_input_may_continue (StkInput *self, gsize n_worked);
/* The same after making @n_made bytes out of them, which must not be out of all proportion. */
gboolean stk_input_may_expand (StkInput *self, guint64 n_made);
/* The same before taking @size bytes at once. */
gboolean stk_input_has_room (StkInput *self, guint64 size);
gboolean stk_input_check (StkInput *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkInput, stk_input_free)
