/* The recorder's half of the agent's runtime feature: an image's interpreter, and its stacks. */
#include "protocol/runtime.h"

#include "record/sources/agent/image.h"
#include "runtimes/list.h"

/* More than the agent ever sends. */
#define MAX_FRAMES 65536

/* A sender's stack, until its last piece has come. */
typedef struct
{
  GArray *ids;
  GByteArray *kinds;
} Pieces;

static gpointer
runtime_create (StkSession *session, StkRegion *region, const StkAgentTime *time)
{
  return session;
}

static void
handle_runtime (StkSession *session, StkImage *image, const StkRuntimeMessage *message)
{
  StkRuntime runtime = { .is_known = message->is_known != 0,
                         .start = message->start,
                         .end = message->end };

  for (guint i = 0; stk_runtime_classes[i] != NULL; i++)
    if (i == message->header.value)
      runtime.klass = stk_runtime_classes[i];
  if (runtime.klass == NULL)
    return;

  memcpy (runtime.version, message->version, sizeof runtime.version - 1);
  g_clear_pointer (&image->data[STK_FEATURE_RUNTIME], stk_interpreter_free);
  image->data[STK_FEATURE_RUNTIME] =
      stk_interpreter_new (stk_session_get_builder (session), &runtime, image->pid);
  if (runtime.is_known)
    stk_session_prefer_timer (session, image->process);
}

static void
handle_frame (StkInterpreter *interpreter, const StkFrameMessage *message)
{
  const char *end = (const char *) message + message->header.size;
  const char *file = message->text + strlen (message->text);
  StkFrameDescription description;

  if (file == end)
    return;

  description.line = message->line;
  description.first_line = message->first_line;
  description.needs_qualifying = (message->header.value & STK_FRAME_NEEDS_QUALIFYING) != 0;
  description.is_hidden = (message->header.value & STK_FRAME_IS_HIDDEN) != 0;
  description.outer.id = message->outer;
  g_strlcpy (description.name, message->text, sizeof description.name);
  g_strlcpy (description.file, file + 1, sizeof description.file);
  stk_interpreter_add_frame (interpreter, message->id, &description);
}

static Pieces *
get_pieces (StkSender *sender)
{
  Pieces *pieces = sender->data[STK_FEATURE_RUNTIME];

  if (pieces == NULL)
    {
      pieces = sender->data[STK_FEATURE_RUNTIME] = g_new (Pieces, 1);
      *pieces = (Pieces){ g_array_new (FALSE, FALSE, sizeof (guint64)), g_byte_array_new () };
    }
  return pieces;
}

static void
handle_stack (StkSession *session,
              StkSender *sender,
              const StkTypedStackMessage *piece,
              gint64 time_ns)
{
  StkImage *image = sender->image;
  Pieces *pieces = get_pieces (sender);
  StkPieceFlags flags = piece->header.value;
  StkFrameList frames;

  if ((flags & STK_PIECE_FIRST) || pieces->ids->len > MAX_FRAMES)
    {
      g_array_set_size (pieces->ids, 0);
      g_byte_array_set_size (pieces->kinds, 0);
    }
  if (piece->count > (piece->header.size - sizeof *piece) / (sizeof *piece->ids + 1))
    return;

  g_array_append_vals (pieces->ids, piece->ids, piece->count);
  g_byte_array_append (pieces->kinds, (const guint8 *) (piece->ids + piece->count), piece->count);
  if (!(flags & STK_PIECE_LAST) || stk_image_find_stack (image, piece->key).key == piece->key)
    return;

  frames = (StkFrameList){ (guint64 *) pieces->ids->data, pieces->kinds->data, NULL,
                           pieces->ids->len, (flags & STK_PIECE_OF_CUT_STACK) != 0 };
  stk_image_add_stack (
      image, (StkImageStack){ piece->key,
                              stk_resolver_intern_frames (stk_session_get_resolver (session),
                                                          sender->thread, time_ns, &frames,
                                                          image->data[STK_FEATURE_RUNTIME]),
                              frames.is_cut });
}

static void
runtime_handle (gpointer session, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  const StkRuntimeMessage *runtime = STK_MESSAGE_AS (StkRuntimeMessage, message);
  const StkFrameMessage *frame = STK_MESSAGE_AS (StkFrameMessage, message);
  const StkTypedStackMessage *piece = STK_MESSAGE_AS (StkTypedStackMessage, message);
  const StkCodeMessage *code = STK_MESSAGE_AS (StkCodeMessage, message);
  StkInterpreter *interpreter = sender->image->data[STK_FEATURE_RUNTIME];

  if (message->kind == STK_MESSAGE_TYPED_STACK && piece != NULL)
    handle_stack (session, sender, piece, time_ns);
  else if (message->kind == STK_MESSAGE_FRAME && frame != NULL && interpreter != NULL)
    handle_frame (interpreter, frame);
  else if (message->kind == STK_MESSAGE_CODE && code != NULL)
    stk_resolver_add_code (stk_session_get_resolver (session), sender->image->process, time_ns,
                           code->address, code->size, code->name);
  else if (message->kind == STK_MESSAGE_RUNTIME && runtime != NULL)
    handle_runtime (session, sender->image, runtime);
}

static void
runtime_end_sender (gpointer session, StkSender *sender, gint64 time_ns)
{
  g_autofree Pieces *pieces = g_steal_pointer (&sender->data[STK_FEATURE_RUNTIME]);

  if (pieces == NULL)
    return;
  g_array_unref (pieces->ids);
  g_byte_array_unref (pieces->kinds);
}

static void
runtime_end_image (gpointer session, StkImage *image, gint64 time_ns, gboolean is_exec)
{
  g_clear_pointer (&image->data[STK_FEATURE_RUNTIME], stk_interpreter_free);
}

const StkFeatureClass stk_runtime_feature = {
  .create = runtime_create,
  .handle = runtime_handle,
  .end_sender = runtime_end_sender,
  .end_image = runtime_end_image,
};
