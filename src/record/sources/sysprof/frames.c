#include "config.h"

#include "record/sources/sysprof/frames.h"

#include <glib/gi18n.h>

#include "base/key-hash.h"
#include "base/syscap-layout.h"
#include "record/session/clock.h"
#include "record/session/messages.h"

#define ROWS_PER_SECOND 20000
#define NOTICEABLE_NS STK_MILLISECOND
#define MAX_MESSAGE_SIZE 1000
#define MAX_COUNTERS 1000
#define COUNTER_ID_MASK 0xffffff

struct _StkSysprofFrames
{
  StkSession *session;
  StkMessageTexts messages;
  GHashTable *counters; /* a process and its own id for a counter, to a Counter */
  gint64 second;
  guint n_rows; /* in that second */
};

typedef struct
{
  guint64 key;
  StkCounterId id;
  gboolean is_real;
} Counter;

typedef struct
{
  const guint8 *bytes;
  gsize size;
  gint64 time_ns;
  StkThreadId thread;
  StkProcessId process;
  StkBuilder *builder;
} Frame;

#define GET(Type, frame, offset)                                                                   \
  (*(Type *) memcpy (&(Type){ 0 }, (frame)->bytes + (offset), sizeof (Type)))

StkSysprofFrames *
stk_sysprof_frames_new (StkSession *session)
{
  StkSysprofFrames *self = g_new0 (StkSysprofFrames, 1);

  self->session = self->messages.session = session;
  self->counters = g_hash_table_new_full (stk_int64_hash, g_int64_equal, g_free, NULL);
  return self;
}

void
stk_sysprof_frames_free (StkSysprofFrames *self)
{
  g_hash_table_unref (self->counters);
  g_free (self);
}

/* What matters may overdraw the budget once more. */
static gboolean
spend_row (StkSysprofFrames *self, gboolean matters)
{
  const gint64 second = stk_session_get_time (self->session) / STK_SECOND;

  if (second != self->second)
    self->n_rows = 0;
  self->second = second;
  if (self->n_rows < (matters ? 2 : 1) * ROWS_PER_SECOND)
    {
      self->n_rows++;
      return TRUE;
    }

  stk_builder_add_notice (stk_session_get_builder (self->session), "marks-shortened",
                          _ ("The program sent so many marks that the shortest were left out."),
                          "");
  return FALSE;
}

static gsize
measure_text (const Frame *frame, gsize offset, gsize max_size)
{
  return strnlen ((const char *) frame->bytes + offset, MIN (max_size, frame->size - offset));
}

static StkStringId
intern_text (const Frame *frame, gsize offset, gsize max_size)
{
  return stk_builder_intern_len (frame->builder, (const char *) frame->bytes + offset,
                                 measure_text (frame, offset, max_size));
}

static void
add_mark (StkSysprofFrames *self, const Frame *frame)
{
  const gint64 now_ns = stk_session_get_time (self->session);
  gint64 span_ns = GET (gint64, frame, STK_SYSCAP_FRAME_BODY);

  span_ns = CLAMP (span_ns, 0, now_ns - frame->time_ns);
  if (spend_row (self, span_ns >= NOTICEABLE_NS))
    stk_builder_add_mark (
        frame->builder,
        &(StkMark){ frame->time_ns, span_ns, frame->thread,
                    intern_text (frame, STK_SYSCAP_MARK_GROUP, STK_SYSCAP_MARK_GROUP_SIZE),
                    intern_text (frame, STK_SYSCAP_MARK_NAME, STK_SYSCAP_MARK_NAME_SIZE),
                    stk_message_texts_intern (
                        &self->messages, (const char *) frame->bytes + STK_SYSCAP_MARK_MESSAGE,
                        measure_text (frame, STK_SYSCAP_MARK_MESSAGE, MAX_MESSAGE_SIZE)) });
}

static void
add_log (StkSysprofFrames *self, const Frame *frame)
{
  const char *text = (const char *) frame->bytes;
  const int domain_length =
      (int) measure_text (frame, STK_SYSCAP_LOG_DOMAIN, STK_SYSCAP_LOG_DOMAIN_SIZE);
  g_autofree char *line = g_strdup_printf (
      "%.*s%s%.*s", domain_length, text + STK_SYSCAP_LOG_DOMAIN, domain_length > 0 ? ": " : "",
      (int) measure_text (frame, STK_SYSCAP_LOG_MESSAGE, MAX_MESSAGE_SIZE),
      text + STK_SYSCAP_LOG_MESSAGE);

  if (spend_row (self, FALSE))
    stk_builder_add_log (frame->builder,
                         &(StkLog){ frame->time_ns, frame->process,
                                    stk_message_texts_intern (&self->messages, line, strlen (line)),
                                    STK_LOG_MESSAGE });
}

static guint64
make_key (const Frame *frame, gsize id_offset)
{
  return (guint64) frame->process << 32 | (GET (guint32, frame, id_offset) & COUNTER_ID_MASK);
}

static void
define_counter (StkSysprofFrames *self, const Frame *frame, gsize at)
{
  Counter counter = { make_key (frame, at + STK_SYSCAP_COUNTER_ID),
                      .is_real = frame->bytes[at + STK_SYSCAP_COUNTER_IS_REAL] };

  if (g_hash_table_size (self->counters) >= MAX_COUNTERS)
    return;

  counter.id = stk_builder_intern_counter (
      frame->builder, &(StkCounter){ intern_text (frame, at, STK_SYSCAP_COUNTER_TEXT_SIZE),
                                     intern_text (frame, at + STK_SYSCAP_COUNTER_NAME,
                                                  STK_SYSCAP_COUNTER_TEXT_SIZE),
                                     frame->process, STK_UNIT_COUNT });
  g_hash_table_add (self->counters, g_memdup2 (&counter, sizeof counter));
}

static void
add_readings (StkSysprofFrames *self, const Frame *frame, gsize at)
{
  for (gsize slot = 0; slot < STK_SYSCAP_GROUP_SLOTS; slot++)
    {
      const guint64 key = make_key (frame, at + slot * sizeof (guint32));
      const Counter *counter = g_hash_table_lookup (self->counters, &key);
      const gsize value = at + STK_SYSCAP_GROUP_VALUES + slot * sizeof (gint64);

      if (counter != NULL && (key & COUNTER_ID_MASK) != 0 && spend_row (self, FALSE))
        stk_builder_add_reading (
            frame->builder, &(StkReading){ frame->time_ns,
                                           counter->is_real ? GET (double, frame, value)
                                                            : (double) GET (gint64, frame, value),
                                           counter->id });
    }
}

static void
add_entries (StkSysprofFrames *self,
             const Frame *frame,
             gsize entry_size,
             void (*add) (StkSysprofFrames *, const Frame *, gsize))
{
  const gsize n_entries = GET (guint16, frame, STK_SYSCAP_FRAME_BODY);

  for (gsize i = 0; i < MIN (n_entries, (frame->size - STK_SYSCAP_COUNTER_ENTRIES) / entry_size);
       i++)
    add (self, frame, STK_SYSCAP_COUNTER_ENTRIES + i * entry_size);
}

void
stk_sysprof_frames_add (
    StkSysprofFrames *self, pid_t pid, pid_t tid, const guint8 *bytes, gsize size)
{
  StkTasks *tasks = stk_session_get_tasks (self->session);
  const gint64 now_ns = stk_session_get_time (self->session);
  Frame frame = { bytes, size, .builder = stk_session_get_builder (self->session) };
  StkSyscapType type;

  g_return_if_fail (size >= STK_SYSCAP_FRAME_BODY);

  type = bytes[STK_SYSCAP_FRAME_TYPE];
  frame.time_ns =
      stk_session_convert_time (self->session, GET (guint64, &frame, STK_SYSCAP_FRAME_TIME));
  frame.time_ns = CLAMP (frame.time_ns, 0, now_ns);
  frame.thread = stk_tasks_get_thread (tasks, pid, tid, frame.time_ns);
  frame.process = stk_tasks_get_process (tasks, pid, frame.time_ns);

  if (type == STK_SYSCAP_MARK && size >= STK_SYSCAP_MARK_MESSAGE)
    add_mark (self, &frame);
  else if (type == STK_SYSCAP_LOG && size >= STK_SYSCAP_LOG_MESSAGE)
    add_log (self, &frame);
  else if (type == STK_SYSCAP_COUNTERS && size >= STK_SYSCAP_COUNTER_ENTRIES)
    add_entries (self, &frame, STK_SYSCAP_COUNTER_SIZE, define_counter);
  else if (type == STK_SYSCAP_READINGS && size >= STK_SYSCAP_COUNTER_ENTRIES)
    add_entries (self, &frame, STK_SYSCAP_GROUP_SIZE, add_readings);
}
