#include "agent/runtime/typed-stacks.h"

#include "agent/modules.h"
#include "agent/sent-keys.h"
#include "protocol/runtime.h"

#include <string.h>

#define FRAMES_PER_MESSAGE 256
#define FRAMES_PER_COST 8
#define COST_MEMORY 16
#define MAX_INLINED 64

_Static_assert(sizeof (StkFrameMessage) + STK_MAX_FUNCTION_NAME_SIZE + STK_MAX_FILE_NAME_SIZE
                   <= STK_MAX_MESSAGE_SIZE,
               "a message holds any description");

static bool
send_description (StkWriter *writer, uint64_t id, const StkFrameDescription *description)
{
  size_t text_size = strlen (description->name) + strlen (description->file) + 2;
  uint32_t flags = (description->needs_qualifying ? STK_FRAME_NEEDS_QUALIFYING : 0)
                   | (description->is_hidden ? STK_FRAME_IS_HIDDEN : 0);
  StkFrameMessage *message =
      stk_writer_begin (writer, STK_MESSAGE_FRAME, flags, sizeof *message + text_size);

  if (message == NULL)
    return false;

  message->id = id;
  message->outer = description->outer.id;
  message->line = description->line;
  message->first_line = description->first_line;
  strcpy (stpcpy (message->text, description->name) + 1, description->file);
  stk_writer_send (writer, &message->header);
  return true;
}

/* Other threads rely on a frame that counts as sent, so that waits for those it is inlined into. */
static void
describe_frame (StkWriter *writer, StkWorkspace *workspace, StkRuntimeFrame frame)
{
  StkFrameDescription *description = &workspace->description;
  uint64_t keys[MAX_INLINED];
  uint32_t count = 0;

  for (; frame.kind == STK_FRAME_INTERPRETED && count < MAX_INLINED; frame = description->outer)
    {
      keys[count] = stk_mix (stk_modules_get_salt (), frame.id);
      if (stk_sent_keys_contain (keys[count])
          || !stk_runtime_describe (&workspace->view, &frame, description)
          || !send_description (writer, frame.id, description))
        break;
      count++;
    }
  while (count > 0)
    stk_sent_keys_add (keys[--count]);
}

static bool
send_stack (StkWriter *writer, StkStackKey key, const StkFrameList *frames)
{
  uint32_t first = 0;

  do
    {
      uint32_t n_left = frames->count - first;
      uint32_t count = n_left < FRAMES_PER_MESSAGE ? n_left : FRAMES_PER_MESSAGE;
      uint32_t flags = (first == 0 ? STK_PIECE_FIRST : 0) | (count == n_left ? STK_PIECE_LAST : 0)
                       | (frames->is_cut ? STK_PIECE_OF_CUT_STACK : 0);
      StkTypedStackMessage *message = stk_writer_begin (
          writer, STK_MESSAGE_TYPED_STACK, flags,
          sizeof *message + count * (sizeof *frames->ids + sizeof *frames->kinds));

      if (message == NULL)
        return false;

      message->key = key;
      message->count = count;
      memcpy (mempcpy (message->ids, frames->ids + first, count * sizeof *frames->ids),
              frames->kinds + first, count);
      stk_writer_send (writer, &message->header);
      first += count;
    }
  while (first < frames->count);
  return true;
}

/* A native stack costs about as much as one of the system calls, or as a few frames do here and in
 * the recorder.
 */
static void
note_cost (const StkWorkspace *workspace, const StkFrameList *frames)
{
  uint32_t cost = workspace->n_system_calls + frames->count / FRAMES_PER_COST;
  uint32_t mean = atomic_load_explicit (&stk_agent_extra_stack_cost, memory_order_relaxed);

  atomic_store_explicit (&stk_agent_extra_stack_cost,
                         mean - mean / COST_MEMORY + cost * (STK_COST_SCALE / COST_MEMORY),
                         memory_order_relaxed);
}

StkStackKey
stk_writer_intern_typed_stack (StkWriter *self, StkWorkspace *workspace, const StkFrameList *native)
{
  const StkRuntime *runtime = workspace->view.runtime;
  StkRuntimeStack script =
      runtime->klass->walk (&workspace->view, native, workspace->frames, STK_MAX_FRAMES);
  StkFrameList frames =
      stk_frames_merge (native, &script, workspace->ids, workspace->kinds, STK_MAX_FRAMES);
  StkStackKey key = stk_mix (stk_modules_get_salt (), 2 * frames.count + frames.is_cut);

  note_cost (workspace, &frames);
  for (uint32_t i = 0; i < frames.count; i++)
    key = stk_mix (key + frames.kinds[i], frames.ids[i]);
  if (stk_sent_keys_contain (key))
    return key;
  if (!stk_agent_records (STK_FEATURE_BASE))
    return 0;

  stk_writer_announce_modules (self, native->ids,
                               script.is_outer_part ? script.n_callees : native->count);
  for (uint32_t i = 0; i < script.count; i++)
    describe_frame (self, workspace, script.frames[i]);
  if (!send_stack (self, key, &frames))
    return 0;

  stk_sent_keys_add (key);
  return key;
}
