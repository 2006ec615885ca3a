/* Turns the marks and counters of stoker.h into rows. */
#include "protocol/timeline.h"

#include "record/session/messages.h"
#include "record/sources/agent/feature.h"

#include <math.h>

typedef struct
{
  StkBuilder *builder;
  const StkAgentTime *time;
  StkMessageTexts messages;
} Timeline;

static gpointer
timeline_create (StkSession *session, StkRegion *region, const StkAgentTime *time)
{
  return g_memdup2 (&(Timeline){ stk_session_get_builder (session), time, { session } },
                    sizeof (Timeline));
}

/* Texts that are missing come out empty, as the NUL after the message. */
static StkStringId
intern_next_text (Timeline *self, const StkMessage *message, const char **cursor)
{
  const char *end = (const char *) message + message->size;
  const char *text = *cursor;

  *cursor = MIN (text + strlen (text) + 1, end);
  return stk_builder_intern (self->builder, text);
}

static void
timeline_handle (gpointer data, StkSender *sender, const StkMessage *header, gint64 time_ns)
{
  const StkTimelineMessage *message = STK_MESSAGE_AS (StkTimelineMessage, header);
  Timeline *self = data;
  const char *cursor;
  StkStringId category;
  StkStringId name;

  if (message == NULL)
    return;

  cursor = message->texts;
  category = intern_next_text (self, header, &cursor);
  name = intern_next_text (self, header, &cursor);
  if (header->kind == STK_MESSAGE_MARK)
    {
      gint64 start_ns = message->start_ns != 0
                            ? MIN (stk_agent_time_convert (self->time, message->start_ns), time_ns)
                            : time_ns;
      StkStringId text = stk_message_texts_intern (&self->messages, cursor, strlen (cursor));

      stk_builder_add_mark (self->builder, &(StkMark){ start_ns, time_ns - start_ns, sender->thread,
                                                       category, name, text });
    }
  else if (header->kind == STK_MESSAGE_READING && isfinite (message->value))
    {
      StkCounterId counter = stk_builder_intern_counter (
          self->builder, &(StkCounter){ category, name, sender->image->process, STK_UNIT_COUNT });

      stk_builder_add_reading (self->builder, &(StkReading){ time_ns, message->value, counter });
    }
}

const StkFeatureClass stk_timeline_feature = {
  .create = timeline_create,
  .handle = timeline_handle,
  .free = g_free,
};
