/* Recorders and readers meet the same names and stacks millions of times, and a window wants to
 * show the profile while it grows. This builds a profile. One thread at a time may use a builder;
 * its snapshots are free of it.
 *
 * Ids passed in must come from the same builder. Text may be any bytes: it is cleaned as text.h
 * describes, and NULL is the empty string. Pointers to rows last until the builder's next call.
 */
#pragma once

#include "profile/schema.h"

/* Interning cuts longer text. */
#define STK_MAX_TEXT_SIZE (4U << 20)

#define STK_NO_EVENT G_MAXUINT32

typedef struct _StkBuilder StkBuilder;

StkBuilder *stk_builder_new (void);
/* A builder that holds what @profile holds, under the same ids. */
StkBuilder *stk_builder_new_from_profile (const StkProfile *profile);
void stk_builder_free (StkBuilder *self);

/* The profile so far. It costs little, as rows are shared, not copied. Frames that have no name
 * yet get "module+0xoffset", and the duration grows to cover the last event.
 */
StkProfile *stk_builder_snapshot (StkBuilder *self);

/* For the caller to fill in. */
StkProfileInfo *stk_builder_get_info (StkBuilder *self);
void stk_builder_set_format (StkBuilder *self, const char *static_name);
void stk_builder_set_property (StkBuilder *self, const char *key, const char *value);
/* The same notice twice is kept once. */
void
stk_builder_add_notice (StkBuilder *self, const char *kind, const char *text, const char *remedy);

/* Equal arguments give the same id. Flags add up, and the first origin that is stated stays. */
StkStringId stk_builder_intern (StkBuilder *self, const char *text);
StkStringId stk_builder_intern_len (StkBuilder *self, const char *text, gsize length);
StkModuleId stk_builder_intern_module (StkBuilder *self,
                                       const char *path,
                                       const char *build_id,
                                       StkModuleFlags flags);
StkFunctionId stk_builder_intern_source_function (StkBuilder *self, const StkFunction *function);
/* A function of which no source file or language is known. */
StkFunctionId stk_builder_intern_function (StkBuilder *self,
                                           StkStringId name,
                                           StkModuleId module,
                                           StkFunctionFlags flags);
/* The function "module+0xoffset", or "0xoffset" where there is no module. */
StkFunctionId
stk_builder_intern_unnamed_function (StkBuilder *self, StkModuleId module, guint64 offset);
StkLocationId stk_builder_intern_location (StkBuilder *self, const StkLocation *location);
/* A frame at an offset, to be named by stk_builder_name_frame(). */
StkFrameId stk_builder_intern_frame (StkBuilder *self, StkModuleId module, guint64 offset);
/* Frames that are known only by name: with a line and inlines, without, and as a mere label. */
StkFrameId stk_builder_intern_location_frame (StkBuilder *self, StkLocationId location);
StkFrameId stk_builder_intern_function_frame (StkBuilder *self, StkFunctionId function);
StkFrameId stk_builder_intern_pseudo_frame (StkBuilder *self, const char *name);
StkStackId stk_builder_intern_stack (StkBuilder *self, StkStackId parent, StkFrameId frame);
StkColumnId
stk_builder_intern_column (StkBuilder *self, const char *name, StkUnit unit, gboolean estimated);
StkCounterId stk_builder_intern_counter (StkBuilder *self, const StkCounter *counter);

/* Names a frame that has an offset, or improves its name. */
void stk_builder_name_frame (StkBuilder *self,
                             StkFrameId frame,
                             StkLocationId location,
                             guint32 function_offset);

/* Gives "module+0xoffset" to the frames that have no name yet. */
void stk_builder_name_new_frames (StkBuilder *self);

/* Each call starts a new lifetime, which ends at STK_TIME_OPEN until it is edited. */
StkProcessId
stk_builder_add_process (StkBuilder *self, gint64 pid, const char *name, gint64 start_ns);
StkThreadId stk_builder_add_thread (
    StkBuilder *self, StkProcessId process, gint64 tid, const char *name, gint64 start_ns);
StkLockId stk_builder_add_lock (StkBuilder *self, const StkLock *lock);
StkProcess *stk_builder_edit_process (StkBuilder *self, StkProcessId process);
StkThread *stk_builder_edit_thread (StkBuilder *self, StkThreadId thread);
StkLock *stk_builder_edit_lock (StkBuilder *self, StkLockId lock);

/* stk_builder_add_sample() and the others that rows.h lists. Each returns its row's index. */
#define STK_DECLARE_ADD(id, number, Row, member, add)                                              \
  guint32 add (StkBuilder *self, const Row *row);
STK_EVENT_TABLES (STK_DECLARE_ADD)

/* What has been built so far, without a snapshot's cost or promises: frames may lack a location.
 * It lasts until the builder's next change, and must not be referenced or passed to a query.
 */
const StkProfile *stk_builder_peek (StkBuilder *self);
const char *stk_builder_get_string (StkBuilder *self, StkStringId string);
const StkFrame *stk_builder_get_frame (StkBuilder *self, StkFrameId frame);
const StkStack *stk_builder_get_stack (StkBuilder *self, StkStackId stack);

/* Forgets all events, so that a recorder that has written them out stays small. Their indices go
 * on counting, so there can be no snapshot afterwards.
 */
void stk_builder_drop_events (StkBuilder *self);

/* For code that makes room while a capture is still being read. An event keeps the number that it
 * was added under, though its index changes. Events that refer to a removed one go with it, and a
 * table that others refer to cannot be truncated.
 */
void stk_builder_filter_events (StkBuilder *self, StkTableId table, const guint8 *is_kept);
void stk_builder_truncate_events (StkBuilder *self, StkTableId table, guint32 n_rows);
/* Filters the events from @first on, and puts @rows before those that are left. Nothing can name
 * those rows, or the ones before them, by number. References to the table are the caller's to mend.
 */
void stk_builder_replace_events (StkBuilder *self,
                                 StkTableId table,
                                 guint32 first,
                                 const guint8 *is_kept,
                                 gconstpointer rows,
                                 guint32 n_rows);
/* How many rows @table has ever had. */
guint64 stk_builder_count_added_rows (StkBuilder *self, StkTableId table);
/* The index of the latest event whose number ends in these 32 bits, or STK_NO_EVENT. */
guint32 stk_builder_find_event (StkBuilder *self, StkTableId table, guint32 number);

/* Makes room for more rows. Adding rows aborts when memory runs out, whereas this fails with a
 * message, so a reader calls it where a file decides how many there are.
 */
gboolean stk_builder_reserve (StkBuilder *self, StkTableId table, guint32 n_rows, GError **error);

/* For a reader's limits: the bytes of text looked up since the last call, and whether any text was
 * longer than STK_MAX_TEXT_SIZE.
 */
guint64 stk_builder_take_text_work (StkBuilder *self);
gboolean stk_builder_has_met_overlong_text (StkBuilder *self);

/* Access to any table, for code that follows the schema. Nothing is interned or checked. */
guint32 stk_builder_count_rows (StkBuilder *self, StkTableId table);
void stk_builder_append_string (StkBuilder *self, const char *text, gsize length);
void
stk_builder_append_rows (StkBuilder *self, StkTableId table, gconstpointer rows, guint32 n_rows);
/* Adds a definition, unless its table is one of those that are interned and has it already. A
 * frame loses its offset if that has another name already.
 */
guint32 stk_builder_intern_row (StkBuilder *self, StkTableId table, gconstpointer row);
gpointer stk_builder_edit_row (StkBuilder *self, StkTableId table, guint32 index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkBuilder, stk_builder_free)
