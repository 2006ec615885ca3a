#include "record/sources/agent/image.h"

#include "record/sources/agent/namespaces.h"
#include "stacks/resolver.h"
#include "symbols/build-id.h"

#define PAGE_MASK ((guint64) stk_arch_get_page_size () - 1)
#define FIRST_MADE_UP_PID (1 << 22)

pid_t
stk_image_make_up_id (guint64 seed)
{
  return FIRST_MADE_UP_PID + (pid_t) (stk_hash_mix (0, seed) % (G_MAXINT32 - FIRST_MADE_UP_PID));
}

StkImage *
stk_image_new (StkSession *session, const StkRingOwner *owner, GHashTable *images_by_pid)
{
  StkImage *self = g_new0 (StkImage, 1);

  self->id = owner->image;
  self->inner_pid = owner->pid;
  self->pid = stk_namespace_find_process (session, owner, images_by_pid);
  if (self->pid != owner->pid)
    self->pid_namespace = MAX (owner->pid_namespace, STK_UNNAMED_NAMESPACE);
  if (self->pid <= 0 || !stk_session_may_follow (session, self->pid))
    {
      self->pid = stk_image_make_up_id (self->id);
      self->is_gone = TRUE;
    }

  self->senders = g_ptr_array_new ();
  self->stacks = g_array_new (FALSE, FALSE, sizeof (StkImageStack));
  stk_hash_index_init (&self->stack_index);
  self->exec_ns = -1;
  return self;
}

void
stk_image_free (StkImage *self)
{
  g_ptr_array_unref (self->senders);
  g_array_unref (self->stacks);
  stk_hash_index_clear (&self->stack_index);
  g_free (self);
}

pid_t
stk_image_translate_tid (const StkImage *self, pid_t inner_tid)
{
  if (inner_tid == self->inner_pid)
    return self->pid;
  if (self->pid_namespace == 0)
    return MAX (inner_tid, 0);
  return stk_namespace_find_thread (self->pid, inner_tid);
}

StkThreadId
stk_image_find_thread (const StkImage *self, StkSession *session, pid_t inner_tid, gint64 time_ns)
{
  pid_t tid = stk_image_translate_tid (self, inner_tid);

  return tid > 0 ? stk_tasks_find_thread (stk_session_get_tasks (session), tid, time_ns) : 0;
}

void
stk_image_define_module (StkImage *self,
                         StkSession *session,
                         const StkMessage *message,
                         gint64 time_ns)
{
  const StkModuleMessage *module = STK_MESSAGE_AS (StkModuleMessage, message);
  g_autofree char *build_id = NULL;
  StkMapping mapping;

  if (module == NULL || module->build_id_size > STK_MAX_BUILD_ID_SIZE
      || module->start >= module->end || module->end > G_MAXINT64)
    return;

  build_id = stk_build_id_from_bytes (module->build_id, module->build_id_size);

  /* Whole pages, as the kernel reports the same mapping. */
  mapping = (StkMapping){
    .start = module->start & ~PAGE_MASK,
    .end = (module->end + PAGE_MASK) & ~PAGE_MASK,
    .offset = module->file_offset & ~PAGE_MASK,
    .path = module->path,
    .build_id = module->build_id_size > 0 ? build_id : NULL,
  };
  stk_resolver_map (stk_session_get_resolver (session), self->process, time_ns, &mapping);
}

void
stk_image_add_stack (StkImage *self, StkImageStack entry)
{
  StkProbe probe = stk_hash_index_probe (&self->stack_index, (guint32) entry.key);

  g_array_append_val (self->stacks, entry);
  while (stk_probe_next (&probe) != 0)
    continue;
  stk_hash_index_insert (&self->stack_index, &probe, self->stacks->len);
}

void
stk_image_define_stack (StkSender *sender,
                        StkSession *session,
                        const StkMessage *message,
                        gint64 time_ns)
{
  const StkStackMessage *piece = STK_MESSAGE_AS (StkStackMessage, message);
  StkResolver *resolver = stk_session_get_resolver (session);
  StkImage *self = sender->image;
  StkImageStack entry;
  guint n_frames;

  if (piece == NULL || stk_image_find_stack (self, piece->key).key == piece->key)
    return;

  n_frames = (message->size - sizeof *piece) / sizeof *piece->frames;
  entry = (StkImageStack){ piece->key, 0, message->value != 0 };
  if (piece->callers == 0)
    entry.stack = stk_resolver_intern_stack (resolver, sender->thread, time_ns, piece->frames,
                                             n_frames, entry.is_cut ? STK_ADDRESSES_CUT : 0);
  else
    {
      entry.stack = stk_image_find_stack (self, piece->callers).stack;
      for (guint i = n_frames; i > 0; i--)
        entry.stack = stk_resolver_push_frame (resolver, entry.stack, self->process, time_ns,
                                               piece->frames[i - 1]);
    }

  stk_image_add_stack (self, entry);
}
