#include "formats/perf/perf-deferred.h"

#define CONTEXT_USER_DEFERRED ((guint64) -640)

typedef struct
{
  StkPerfRecord record;
  gint64 time_ns;
  guint64 cookie;
  guint8 body[];
} Held;

struct _StkPerfDeferred
{
  StkPerfSampleFunc func;
  gpointer data;
  GHashTable *threads; /* arrays of Held, by tid */
};

StkPerfDeferred *
stk_perf_deferred_new (StkPerfSampleFunc func, gpointer data)
{
  StkPerfDeferred self = {
    func, data, g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_ptr_array_unref)
  };

  return g_memdup2 (&self, sizeof self);
}

gboolean
stk_perf_deferred_hold (StkPerfDeferred *self,
                        const StkPerfRecord *record,
                        const StkPerfSample *sample,
                        gint64 time_ns)
{
  gsize size = stk_cursor_get_remaining (&record->body);
  StkCursor chain = sample->chain;
  GPtrArray *waiting;
  Held *held;

  stk_cursor_take (&chain, stk_cursor_get_remaining (&chain) - 2 * sizeof (guint64));
  if (stk_cursor_read_u64 (&chain) != CONTEXT_USER_DEFERRED)
    return FALSE;

  held = g_malloc (sizeof *held + size);
  *held = (Held){ *record, time_ns, stk_cursor_read_u64 (&chain) };
  held->record.body.at = memcpy (held->body, record->body.at, size);
  held->record.body.end = held->body + size;
  waiting = g_hash_table_lookup (self->threads, GINT_TO_POINTER (sample->origin.tid));
  if (waiting == NULL)
    g_hash_table_insert (self->threads, GINT_TO_POINTER (sample->origin.tid),
                         waiting = g_ptr_array_new_with_free_func (g_free));
  g_ptr_array_add (waiting, held);
  return TRUE;
}

/* A thread has been back in user space, so its samples with another cookie will get no chain. */
static void
hand_on (StkPerfDeferred *self, const GPtrArray *waiting, guint64 cookie, const StkCursor *chain)
{
  StkCursor missing = stk_cursor_make (NULL, 0, 0);

  stk_cursor_fail (&missing);
  for (guint i = 0; waiting != NULL && i < waiting->len; i++)
    {
      const Held *held = waiting->pdata[i];

      self->func (self->data, &held->record, held->time_ns,
                  chain != NULL && held->cookie == cookie ? chain : &missing);
    }
}

void
stk_perf_deferred_release (StkPerfDeferred *self,
                           const StkPerfRecord *record,
                           const StkPerfLayout *layout)
{
  gpointer tid = GINT_TO_POINTER (stk_perf_record_get_origin (record, layout).tid);
  StkCursor body = record->body;
  guint64 cookie = stk_cursor_read_u64 (&body), depth = stk_cursor_read_u64 (&body);
  StkCursor chain = stk_cursor_split (&body, MIN (depth, G_MAXUINT32) * sizeof (guint64));

  hand_on (self, g_hash_table_lookup (self->threads, tid), cookie, &chain);
  g_hash_table_remove (self->threads, tid);
}

void
stk_perf_deferred_finish (StkPerfDeferred *self)
{
  GHashTableIter threads;
  gpointer waiting;

  for (g_hash_table_iter_init (&threads, self->threads);
       g_hash_table_iter_next (&threads, NULL, &waiting);)
    hand_on (self, waiting, 0, NULL);
  g_hash_table_unref (self->threads);
  g_free (self);
}
