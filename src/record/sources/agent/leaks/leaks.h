/* Decides when a process is checked for leaks, and turns the result into rows.
 *
 * A check names slots, while messages about them may still be on their way. So its result is kept
 * until the image ends. A block that is truly lost is still there then, as nobody could free it.
 */
#pragma once

#include "record/sources/agent/feature.h"

typedef struct _StkLeaks StkLeaks;

/* The live block in a slot, as far as messages have been handled, or NULL. */
typedef const StkAllocation *(*StkFindBlockFunc) (gpointer data, StkImage *image, guint32 slot);

StkLeaks *
stk_leaks_new (StkSession *session, StkRegion *region, StkFindBlockFunc find_block, gpointer data);
void stk_leaks_free (StkLeaks *self);

/* For the messages of protocol/leaks.h. */
void
stk_leaks_handle (StkLeaks *self, StkSender *sender, const StkMessage *message, gint64 time_ns);
/* The program has done its work, if that was not known before. */
void stk_leaks_begin_teardown (StkLeaks *self, StkImage *image, gint64 time_ns);
/* Before the image's blocks are let go. With @has_gaps, some frees may have gone unseen. */
void stk_leaks_end_image (
    StkLeaks *self, StkImage *image, gint64 time_ns, gboolean is_exec, gboolean has_gaps);
