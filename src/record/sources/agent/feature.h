/* The recorder's half of a feature of the agent. dispatch.c lists them.
 *
 * All calls come on the recorder's main thread. Messages come in the order in which they were sent,
 * across threads and processes. Their contents, and everything in the region, are untrusted.
 */
#pragma once

#include "base/hash-index.h"
#include "protocol/region.h"
#include "record/session/session.h"

/* A process from a fork or exec to the next exec or its end. */
typedef struct
{
  pid_t pid; /* in the recorder's namespace */
  StkProcessId process;
  gpointer data[STK_N_FEATURES]; /* for each feature to use */

  /* The rest is the source's. */
  guint64 id;
  guint64 pid_namespace; /* 0 for the recorder's own */
  pid_t inner_pid;
  GPtrArray *senders;
  GArray *stacks;
  StkHashIndex stack_index;
  gint64 last_ns;
  gint64 exec_ns; /* of an exec that has not failed, or -1 */
  gboolean has_called_exit;
  gboolean has_refused; /* to hand the agent to some program */
  gboolean is_gone;
  gboolean has_ended;
} StkImage;

/* The thread behind a ring. A thread may have a second one for signal handlers, and further ones
 * for what it does after its exit hook.
 */
typedef struct
{
  StkImage *image;
  pid_t tid;
  StkThreadId thread;            /* 0 until its first message, or the first poll */
  StkRing *ring;                 /* for its status blocks */
  gpointer data[STK_N_FEATURES]; /* for each feature to use */
  guint ring_index;
} StkSender;

/* Turns the agent's clock into the session's. */
typedef struct
{
  gint64 offset_ns;
  guint64 now_ns; /* on the agent's clock: all that was sent before has been handled, in a poll */
} StkAgentTime;

/* Each but create may be NULL. */
typedef struct
{
  /* Fills in the feature's part of @region. Returns NULL if the feature is not wanted. @time stays
   * up to date.
   */
  gpointer (*create) (StkSession *session, StkRegion *region, const StkAgentTime *time);
  /* A message of the feature's own kinds. @time_ns is the session's time at which it was sent. */
  void (*handle) (gpointer self, StkSender *sender, const StkMessage *message, gint64 time_ns);
  /* For each open ring, about ten times a second and at the end: the time to read its status. */
  void (*poll) (gpointer self, StkSender *sender, gint64 time_ns);
  /* Its messages have all been handled. Its status can still be read. */
  void (*end_sender) (gpointer self, StkSender *sender, gint64 time_ns);
  /* After end_sender for each of its rings; also for those that outlive the recording. */
  void (*end_image) (gpointer self, StkImage *image, gint64 time_ns, gboolean is_exec);
  /* A chunk of the capture is about to be written. */
  void (*flush) (gpointer self);
  /* After every image has ended. @has_run tells whether any program took the agent. */
  void (*finish) (gpointer self, gboolean has_run);
  void (*free) (gpointer self);
} StkFeatureClass;

extern const StkFeatureClass stk_heap_feature;
extern const StkFeatureClass stk_locks_feature;
extern const StkFeatureClass stk_runtime_feature;
extern const StkFeatureClass stk_sampler_feature;
extern const StkFeatureClass stk_timeline_feature;
extern const StkFeatureClass stk_wakeups_feature;

/* Gives NULL if the message is too short for the type. A NUL follows every message. */
#define STK_MESSAGE_AS(Type, message)                                                              \
  ((message)->size >= sizeof (Type) ? (const Type *) (message) : NULL)

/* Absurd times come out as the start or the present. */
static inline gint64
stk_agent_time_convert (const StkAgentTime *self, guint64 agent_ns)
{
  gint64 time_ns = (gint64) MIN (agent_ns, self->now_ns) + self->offset_ns;

  return MAX (time_ns, 0);
}

typedef struct
{
  StkStackKey key;
  StkStackId stack;
  gboolean is_cut;
} StkImageStack;

/* A key that was never defined gives the empty stack. */
static inline StkImageStack
stk_image_find_stack (const StkImage *self, StkStackKey key)
{
  StkProbe probe = stk_hash_index_probe (&self->stack_index, (guint32) key);

  for (guint32 number; (number = stk_probe_next (&probe)) != 0;)
    if (g_array_index (self->stacks, StkImageStack, number - 1).key == key)
      return g_array_index (self->stacks, StkImageStack, number - 1);
  return (StkImageStack){ 0 };
}

/* The image's runtime, or NULL. */
static inline const StkRuntime *
stk_image_get_runtime (const StkImage *self)
{
  StkInterpreter *interpreter = self->data[STK_FEATURE_RUNTIME];

  return interpreter != NULL ? stk_interpreter_get_runtime (interpreter) : NULL;
}

/* For a thread id that the target gave, such as a lock's owner. Gives 0 unless it is known. */
StkThreadId
stk_image_find_thread (const StkImage *self, StkSession *session, pid_t inner_tid, gint64 time_ns);
