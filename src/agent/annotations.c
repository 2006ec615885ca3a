/* What the macros of stoker.h call. */
#include "agent/heap/heap.h"
#include "agent/stoker.h"
#include "protocol/timeline.h"

#include <string.h>

#define MAX_TEXT_LENGTH 1024

static uint64_t
now (void)
{
  return stk_agent_now_ns ();
}

static void
send_to_timeline (uint16_t kind, const StkTimelineMessage *fields, const char *const texts[3])
{
  StkWriter *writer = stk_agent_records (STK_FEATURE_TIMELINE) ? stk_agent_enter_nested () : NULL;
  StkTimelineMessage *message;
  size_t size = sizeof *message;
  size_t lengths[3];

  if (writer == NULL)
    return;

  for (int i = 0; i < 3; i++)
    {
      lengths[i] = texts[i] != NULL ? strnlen (texts[i], MAX_TEXT_LENGTH) : 0;
      size += lengths[i] + 1;
    }

  message = stk_writer_begin (writer, kind, 0, size);
  if (message != NULL)
    {
      char *end = message->texts;

      message->start_ns = fields->start_ns;
      for (int i = 0; i < 3; i++)
        {
          end = mempcpy (end, texts[i] != NULL ? texts[i] : "", lengths[i]);
          *end++ = '\0';
        }
      stk_writer_send (writer, &message->header);
    }
  stk_agent_leave (writer);
}

static void
mark (uint64_t start, const char *category, const char *name, const char *message)
{
  send_to_timeline (STK_MESSAGE_MARK, &(StkTimelineMessage){ .start_ns = start },
                    (const char *[]){ category, name, message });
}

static void
counter (const char *category, const char *name, double value)
{
  send_to_timeline (STK_MESSAGE_READING, &(StkTimelineMessage){ .value = value },
                    (const char *[]){ category, name, NULL });
}

STK_EXPORT const StkAnnotations stk_agent_annotations_1 = {
  .report_allocation = stk_heap_report_allocation,
  .report_free = stk_heap_report_free,
  .report_free_range = stk_heap_report_free_range,
  .now = now,
  .mark = mark,
  .counter = counter,
};
