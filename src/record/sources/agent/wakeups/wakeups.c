/* The recorder's half of the wake-ups feature. It hears the messages of the locks feature too. */
#include "protocol/wakeups.h"

#include "record/session/clock.h"
#include "record/sources/agent/feature.h"
#include "record/sources/agent/wakeups/posts.h"
#include "record/sources/agent/wakeups/readers.h"
#include "record/sources/agent/wakeups/rows.h"
#include "record/sources/agent/wakeups/shared-memory.h"

#define MEMORY (2 * STK_SECOND)
#define MEMORY_OF_ENDS (600 * STK_SECOND)
#define MAX_OBJECTS 100000
/* A holder tells of its unlock only afterwards, and may lose its CPU in between. */
#define PATIENCE (250 * STK_MILLISECOND)
/* A hot lock tells of few of its unlocks, so its waits would pile up. */
#define MAX_EARLY_WAITS 16
/* A shorter call that nobody is known to have ended has hardly slept. */
#define MIN_UNEXPLAINED_WAIT (50 * STK_MICROSECOND)

typedef struct
{
  guint64 key;
  StkPosts posts;
  GArray
      *early; /* StkWakeup: waits whose post has yet to come, with a guess at the waker; or NULL */
} Object;

typedef struct
{
  StkSession *session;
  StkBuilder *builder;
  const StkAgentTime *time;
  GHashTable *objects;
  GHashTable *awaited; /* the objects with early waits */
  GArray *spare;       /* an empty array for those, or NULL */
  gint64 swept_ns;
  GHashTable *peers; /* of paired sockets */
  StkWakeupRows *rows;
  StkReaders *readers;
  StkSharedMemory *shared; /* NULL until something in it is posted to */
} Wakeups;

static void
free_object (gpointer data)
{
  Object *object = data;

  g_clear_pointer (&object->early, g_array_unref);
  stk_posts_clear (&object->posts);
  g_free (object);
}

static gpointer
wakeups_create (StkSession *session, StkRegion *region, const StkAgentTime *time)
{
  StkBuilder *builder = stk_session_get_builder (session);
  StkWakeupRows *rows;

  if (!(stk_session_get_options (session)->collect & STK_COLLECT_WALL))
    return NULL;
  rows = stk_wakeup_rows_new (builder);
  return g_memdup2 (
      &(Wakeups){ session, builder, time,
                  g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, free_object),
                  g_hash_table_new (NULL, NULL), .peers = g_hash_table_new (NULL, NULL), rows,
                  stk_readers_new (rows) },
      sizeof (Wakeups));
}

static guint64
get_private_key (const StkSender *sender, guint64 object)
{
  return object ^ sender->image->id * G_GUINT64_CONSTANT (0x9e3779b97f4a7c15);
}

/* NULL if there are too many. */
static Object *
ensure_object (Wakeups *self, guint64 key)
{
  Object *object = g_hash_table_lookup (self->objects, &key);

  if (object == NULL && g_hash_table_size (self->objects) < MAX_OBJECTS)
    {
      object = g_new0 (Object, 1);
      object->key = key;
      g_hash_table_add (self->objects, object);
    }
  return object;
}

static void
add_wait (Wakeups *self, const StkWakeup *wait)
{
  if (wait->waker != 0 || wait->span_ns >= MIN_UNEXPLAINED_WAIT)
    stk_wakeup_rows_add (self->rows, wait);
}

/* Writes the early waits that now have their post, and those that ended before @limit_ns. */
static void
settle_early (Wakeups *self, Object *object, gint64 limit_ns)
{
  if (object->early == NULL)
    return;

  for (guint i = object->early->len; i-- > 0;)
    {
      StkWakeup *wait = &g_array_index (object->early, StkWakeup, i);
      StkWakeup found = *wait;

      found.flags &= ~STK_WAKEUP_INFERRED;
      if (stk_posts_take_latest (&object->posts, &found))
        add_wait (self, &found);
      else if (wait->time_ns + wait->span_ns < limit_ns)
        add_wait (self, wait);
      else
        continue;
      g_array_remove_index_fast (object->early, i);
    }

  if (object->early->len == 0)
    {
      g_hash_table_remove (self->awaited, object);
      g_clear_pointer (&self->spare, g_array_unref);
      self->spare = g_steal_pointer (&object->early);
    }
}

/* A child has ended by now, and may have before the wait for it began. */
static StkThreadId
find_main_thread (Wakeups *self, StkSender *sender, pid_t pid, gint64 time_ns)
{
  const StkTrackedThread *child =
      sender->image->pid_namespace == 0
          ? stk_tasks_lookup_thread (stk_session_get_tasks (self->session), pid)
          : NULL;

  return child != NULL ? child->row.id
                       : stk_image_find_thread (sender->image, self->session, pid, time_ns);
}

/* No address and no name of a descriptor is so low and even. */
static guint64
get_signal_key (Wakeups *self, StkThreadId thread)
{
  return 2 * (guint64) stk_builder_peek (self->builder)->threads[thread].process;
}

static guint64
note_signal (Wakeups *self, StkSender *sender, const StkWakeupMessage *message, gint64 time_ns)
{
  StkThreadId target = find_main_thread (self, sender, (pid_t) message->object, time_ns);

  if (target != 0 && (message->header.value & STK_POST_TERMINATION))
    stk_builder_add_wakeup (self->builder,
                            &(StkWakeup){ time_ns, .thread = target, .waker = sender->thread,
                                          .flags = STK_WAKEUP_TERMINATION });
  return get_signal_key (self, target);
}

static void
post_to (Wakeups *self, guint64 key, StkPost post)
{
  Object *object = key != 0 ? ensure_object (self, key) : NULL;

  if (object == NULL)
    return;
  stk_posts_add (&object->posts, post);
  settle_early (self, object,
                object->early != NULL && object->early->len > MAX_EARLY_WAITS
                    ? post.last_ns
                    : post.last_ns - PATIENCE);
}

static guint64
get_peer (Wakeups *self, guint64 socket)
{
  return GPOINTER_TO_SIZE (g_hash_table_lookup (self->peers, GSIZE_TO_POINTER (socket)));
}

static void
add_post (Wakeups *self, StkSender *sender, const StkWakeupMessage *message)
{
  guint32 flags = message->header.value;
  gint64 time_ns = stk_agent_time_convert (self->time, message->since_ns);
  guint64 key =
      flags & STK_POST_SHARED ? message->object : get_private_key (sender, message->object);
  StkPost post = {
    time_ns, time_ns, sender->thread, stk_image_find_stack (sender->image, message->stack).stack,
    1,       flags
  };

  if (flags & STK_POST_SIGNAL)
    key = note_signal (self, sender, message, time_ns);
  else if (flags & STK_POST_TO_PEER)
    key = get_peer (self, key);
  post_to (self, key, post);

  /* An even name is an address. It does for relatives, whose mappings may be gone by now. */
  if ((flags & STK_POST_SHARED) && message->object % 2 == 0)
    {
      if (self->shared == NULL)
        self->shared = stk_shared_memory_new ();
      post_to (self, stk_shared_memory_name (self->shared, sender->image, key, time_ns), post);
    }
}

static StkWakeup
describe_wait (Wakeups *self, StkSender *sender, StkStackKey stack, guint64 begin_ns, gint64 end_ns)
{
  gint64 time_ns = MIN (stk_agent_time_convert (self->time, begin_ns), end_ns);

  return (StkWakeup){ time_ns,
                      end_ns - time_ns,
                      end_ns - time_ns,
                      .count = 1,
                      .stack = stk_image_find_stack (sender->image, stack).stack,
                      .thread = sender->thread };
}

static gboolean
take_oldest (Wakeups *self, guint64 key, StkWakeup *wait)
{
  Object *object = g_hash_table_lookup (self->objects, &key);

  return object != NULL && stk_posts_take_oldest (&object->posts, wait);
}

/* For a start or an end, which has one post, however long ago. */
static void
take_only (Wakeups *self, guint64 key, StkWakeup *wait)
{
  Object *object = g_hash_table_lookup (self->objects, &key);
  const StkPost *post = object != NULL ? stk_posts_get_latest (&object->posts) : NULL;

  if (post == NULL)
    return;
  wait->waker = post->thread;
  wait->waker_stack = post->stack;
  wait->lead_ns = MAX (wait->time_ns + wait->span_ns - post->last_ns, 0);
  settle_early (self, object, G_MAXINT64);
  g_hash_table_remove (self->objects, &key);
}

static void
await_reader (Wakeups *self, guint64 object, guint32 how, StkWakeup *wait)
{
  wait->flags |= STK_WAKEUP_OUTPUT;
  stk_readers_add_wait (self->readers, how & STK_WOKEN_BY_PEER ? get_peer (self, object) : object,
                        wait);
}

static void
handle_woken (Wakeups *self, StkSender *sender, const StkWakeupMessage *message, gint64 time_ns)
{
  StkWakeup wait = describe_wait (self, sender, message->stack, message->since_ns, time_ns);
  guint32 how = message->header.value;

  wait.flags = (how & STK_WOKEN_TIMED_OUT ? STK_WAKEUP_TIMED_OUT : 0)
               | (how & STK_WOKEN_INTERRUPTED ? STK_WAKEUP_INTERRUPTED : 0)
               | (how & STK_WOKEN_REPLY ? STK_WAKEUP_REPLY : 0)
               | (how & STK_WOKEN_REQUEST ? STK_WAKEUP_REQUEST : 0)
               | (how & STK_WOKEN_VAGUE ? STK_WAKEUP_INFERRED : 0);
  switch (how & STK_WOKEN_KIND_MASK)
    {
    case STK_WOKEN_READ:
    case STK_WOKEN_POLL:
      wait.state = (how & STK_WOKEN_KIND_MASK) == STK_WOKEN_READ ? STK_STATE_PIPE : STK_STATE_POLL;
      if (how & STK_WOKEN_OUTPUT)
        {
          await_reader (self, message->object, how, &wait);
          return;
        }
      if (wait.state == STK_STATE_PIPE && message->object != 0)
        stk_readers_add_read (self->readers, message->object, &wait);
      take_oldest (self,
                   how & (STK_WOKEN_SIGNALFD | STK_WOKEN_INTERRUPTED)
                       ? get_signal_key (self, sender->thread)
                       : message->object,
                   &wait);
      /* Samples have the stack of a wait that the agent could not unwind. */
      if (wait.stack == 0 && wait.waker == 0)
        return;
      break;
    case STK_WOKEN_SEMAPHORE:
      wait.state = STK_STATE_CONDITION;
      take_oldest (self, message->object, &wait);
      break;
    case STK_WOKEN_CHILD:
      wait.state = STK_STATE_CHILD;
      wait.waker = find_main_thread (self, sender, (pid_t) message->object, wait.time_ns);
      wait.flags |= wait.waker != 0 ? STK_WAKEUP_END : 0;
      break;
    case STK_WOKEN_JOIN:
      wait.state = STK_STATE_JOIN;
      take_only (self, get_private_key (sender, message->object), &wait);
      wait.flags |= wait.waker != 0 ? STK_WAKEUP_END : 0;
      break;
    case STK_WOKEN_START:
      wait.state = STK_STATE_PREEMPTED;
      wait.flags = STK_WAKEUP_START;
      take_only (self, get_private_key (sender, message->object), &wait);
      break;
    default:
      return;
    }
  add_wait (self, &wait);
}

static void
await_post (Wakeups *self, guint64 key, StkWakeup *wait)
{
  Object *object = ensure_object (self, key);
  StkWakeup found = *wait;

  found.flags &= ~STK_WAKEUP_INFERRED;
  if (object == NULL)
    add_wait (self, wait);
  else if (stk_posts_take_latest (&object->posts, &found))
    add_wait (self, &found);
  else
    {
      if (object->early == NULL)
        object->early = self->spare != NULL ? g_steal_pointer (&self->spare)
                                            : g_array_new (FALSE, FALSE, sizeof *wait);
      g_hash_table_add (self->awaited, object);
      g_array_append_val (object->early, *wait);
    }
}

static void
handle_sync_wait (Wakeups *self, StkSender *sender, const StkWaitMessage *message)
{
  const StkSyncWait *sync = &message->wait;
  guint64 key = get_private_key (sender, sync->address);
  StkWakeup wait = describe_wait (self, sender, sync->stack, sync->begin_ns,
                                  stk_agent_time_convert (self->time, message->end_ns));

  if (sync->kind == STK_SYNC_SPINLOCK)
    return;

  wait.state = stk_sync_is_idle (sync->kind) ? STK_STATE_CONDITION : STK_STATE_LOCK;
  if (sync->flags & STK_SYNC_GAVE_UP)
    wait.flags = sync->flags & STK_SYNC_TIMED ? STK_WAKEUP_TIMED_OUT : STK_WAKEUP_INTERRUPTED;
  else if (wait.state == STK_STATE_LOCK || sync->kind == STK_SYNC_BARRIER)
    {
      if (sync->holder != 0)
        wait.waker =
            stk_image_find_thread (sender->image, self->session, sync->holder, wait.time_ns);
      wait.flags = wait.waker != 0 ? STK_WAKEUP_INFERRED : 0;
      await_post (self, sync->flags & STK_SYNC_BETWEEN_PROCESSES ? sync->address : key, &wait);
      return;
    }
  else if (!take_oldest (self, key, &wait) && !take_oldest (self, sync->address, &wait)
           && self->shared != NULL)
    take_oldest (self,
                 stk_shared_memory_name (self->shared, sender->image, sync->address,
                                         wait.time_ns + wait.span_ns),
                 &wait);
  add_wait (self, &wait);
}

static void
add_pair (Wakeups *self, const StkSocketPairMessage *message)
{
  if (g_hash_table_size (self->peers) > MAX_OBJECTS)
    g_hash_table_remove_all (self->peers);
  for (int i = 0; i < 2; i++)
    g_hash_table_insert (self->peers, GSIZE_TO_POINTER (message->objects[i]),
                         GSIZE_TO_POINTER (message->objects[!i]));
}

static void
wakeups_handle (gpointer data, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  const StkWakeupMessage *wakeup = STK_MESSAGE_AS (StkWakeupMessage, message);
  const StkClaimMessage *claim = STK_MESSAGE_AS (StkClaimMessage, message);
  Wakeups *self = data;

  if (message->kind == STK_MESSAGE_POST && wakeup != NULL)
    add_post (self, sender, wakeup);
  else if (message->kind == STK_MESSAGE_WOKEN && wakeup != NULL)
    handle_woken (self, sender, wakeup, time_ns);
  else if (message->kind == STK_MESSAGE_WAIT && message->size >= sizeof (StkWaitMessage))
    handle_sync_wait (self, sender, (const StkWaitMessage *) message);
  else if (message->kind == STK_MESSAGE_CLAIM && claim != NULL)
    add_post (self, sender,
              &(StkWakeupMessage){
                  { .value = STK_POST_TO_ALL }, claim->address, claim->stack, claim->claim_ns });
  else if (message->kind == STK_MESSAGE_SOCKET_PAIR
           && message->size >= sizeof (StkSocketPairMessage))
    add_pair (self, (const StkSocketPairMessage *) message);
}

static void
wakeups_end_image (gpointer data, StkImage *image, gint64 time_ns, gboolean is_exec)
{
  Wakeups *self = data;

  if (self->shared != NULL)
    stk_shared_memory_forget (self->shared, image);
}

static void
forget_old_objects (Wakeups *self, gint64 now_ns)
{
  GHashTableIter iter;
  Object *object;

  self->swept_ns = now_ns;
  g_hash_table_iter_init (&iter, self->objects);
  while (g_hash_table_iter_next (&iter, (gpointer *) &object, NULL))
    {
      const StkPost *post = stk_posts_get_latest (&object->posts);

      if (object->early == NULL
          && (post == NULL
              || now_ns - post->last_ns > (post->flags & STK_POST_END ? MEMORY_OF_ENDS : MEMORY)))
        g_hash_table_iter_remove (&iter);
    }
}

static void
flush_until (Wakeups *self, gint64 now_ns)
{
  g_autofree Object **awaited = (Object **) g_hash_table_get_keys_as_array (self->awaited, NULL);

  for (Object **object = awaited; *object != NULL; object++)
    settle_early (self, *object, now_ns - PATIENCE);
  stk_readers_flush (self->readers, now_ns - PATIENCE);
  stk_wakeup_rows_flush (self->rows);
}

static void
wakeups_flush (gpointer data)
{
  Wakeups *self = data;
  gint64 now_ns = stk_agent_time_convert (self->time, self->time->now_ns);

  flush_until (self, now_ns);
  if (now_ns - self->swept_ns >= MEMORY / 2)
    forget_old_objects (self, now_ns);
}

static void
wakeups_finish (gpointer data, gboolean has_run)
{
  flush_until (data, G_MAXINT64);
}

static void
wakeups_free (gpointer data)
{
  Wakeups *self = data;

  g_hash_table_unref (self->objects);
  g_hash_table_unref (self->awaited);
  g_clear_pointer (&self->spare, g_array_unref);
  g_hash_table_unref (self->peers);
  stk_readers_free (self->readers);
  stk_wakeup_rows_free (self->rows);
  g_clear_pointer (&self->shared, stk_shared_memory_free);
  g_free (self);
}

const StkFeatureClass stk_wakeups_feature = {
  .create = wakeups_create,
  .handle = wakeups_handle,
  .end_image = wakeups_end_image,
  .flush = wakeups_flush,
  .finish = wakeups_finish,
  .free = wakeups_free,
};
