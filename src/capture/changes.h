/* Decoding a large capture takes about as long as adding its rows to a builder and making room
 * there. So a decoder only lists the changes, which another thread can make meanwhile.
 */
#pragma once

#include "profile/builder.h"

typedef enum
{
  STK_CHANGE_STRINGS,   /* one span each */
  STK_CHANGE_ROWS,      /* as they are in memory, but naming events by number */
  STK_CHANGE_EDITS,     /* the rows, and then their indices as guint64 */
  STK_CHANGE_INFO,      /* a StkProfileInfo */
  STK_CHANGE_CHUNK_END, /* its offset, as guint64 */
} StkChangeKind;

typedef struct
{
  StkChangeKind kind;
  StkTableId table;
  guint32 n_rows;
  guint32 size;
} StkChange;

typedef struct _StkChangeQueue StkChangeQueue;
typedef void (*StkChunkFunc) (gpointer data, guint64 offset);

StkChangeQueue *stk_change_queue_new (StkBuilder *builder);
void stk_change_queue_free (StkChangeQueue *self);
void stk_change_queue_set_chunk_func (StkChangeQueue *self, StkChunkFunc func, gpointer data);

/* From now on, changes are made on another thread, if there can be one. */
void stk_change_queue_start_thread (StkChangeQueue *self);
/* Waits for that thread. Afterwards, changes are made at once again. */
gboolean stk_change_queue_drain (StkChangeQueue *self, GError **error);

/* Returns room for a change's contents. Without a commit, the next change takes its place. */
gpointer stk_change_queue_begin (StkChangeQueue *self, StkChange change);
/* Fails if memory has run out, perhaps for an earlier change. */
gboolean stk_change_queue_commit (StkChangeQueue *self, GError **error);
