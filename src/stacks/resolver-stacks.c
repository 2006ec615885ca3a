/* The part of the resolver that runs for every sample.
 *
 * A thread's stack mostly shares its outer frames with its last one, and those cost a comparison
 * each. The rest cost a look into a direct-mapped cache of frames and one interning of a stack.
 */
#include "base/hash-index.h"
#include "stacks/process-memory.h"
#include "stacks/resolver-private.h"

#define NAME_OMITTED "[frames left out]"
#define N_CACHED_FRAMES 16384
#define MAX_UNWOUND_FRAMES 16384
#define CODE_COPY_SIZE 4096
#define KERNEL_GENERATION G_MAXUINT64
/* The unwinder also asks about words that only might be addresses. */
#define UNWINDER_PATIENCE_NS 100000000

typedef struct
{
  guint64 id;
  guint64 generation; /* 0 in an empty slot */
  StkFrameId frame;
  guint16 kind;        /* StkFrameKind */
  guint16 answer_kind; /* StkAnswerKind */
} Frame;

typedef struct
{
  guint64 id;
  StkStackId stack; /* up to and including this frame */
  guint16 kind;     /* StkFrameKind */
  guint16 is_hidden;
} Level;

typedef struct
{
  StkProcessId process;
  guint64 generation;
  StkStackId root;
  Level *levels; /* outermost first */
  guint n_levels;
  guint capacity;
} LastStack;

struct _StkStackCaches
{
  GPtrArray *last_stacks; /* by thread */
  StkStackId cut_stack;
  Frame frames[N_CACHED_FRAMES];
  StkUnwindCache rules;
  guint8 code[CODE_COPY_SIZE];
  guint64 unwound[MAX_UNWOUND_FRAMES];
  guint64 stack_pointers[MAX_UNWOUND_FRAMES];
};

/* One address space at one time. */
typedef struct
{
  StkResolver *resolver;
  StkResolvedProcess *process;
  gint64 time_ns;
  guint64 generation;
  StkInterpreter *interpreter;
} View;

static void
free_last_stack (gpointer data)
{
  LastStack *last = data;

  if (last != NULL)
    g_free (last->levels);
  g_free (last);
}

StkStackCaches *
stk_stack_caches_new (void)
{
  StkStackCaches *self = g_new0 (StkStackCaches, 1);

  self->last_stacks = g_ptr_array_new_with_free_func (free_last_stack);
  return self;
}

void
stk_stack_caches_free (StkStackCaches *self)
{
  g_ptr_array_unref (self->last_stacks);
  g_free (self);
}

static LastStack *
get_last_stack (StkResolver *self, StkThreadId thread)
{
  GPtrArray *all = self->caches->last_stacks;
  LastStack *last;

  if (G_LIKELY (thread < all->len && all->pdata[thread] != NULL))
    return all->pdata[thread];

  g_assert (thread < stk_builder_peek (self->builder)->n_threads);
  if (thread >= all->len)
    g_ptr_array_set_size (all, thread + 1);
  last = all->pdata[thread] = g_new0 (LastStack, 1);
  last->process = stk_builder_peek (self->builder)->threads[thread].process;
  return last;
}

void
stk_resolver_forget_thread (StkResolver *self, StkThreadId thread)
{
  g_return_if_fail (self != NULL);

  if (thread < self->caches->last_stacks->len)
    g_clear_pointer (&self->caches->last_stacks->pdata[thread], free_last_stack);
}

static View
make_view (StkResolver *self, StkProcessId id, gint64 time_ns)
{
  StkResolvedProcess *process = stk_resolver_get_process (self, id);

  /* The past is rarely asked about, so nothing is kept for it. */
  return (View){ self, process, time_ns,
                 time_ns >= process->space.changed_ns ? process->generation
                                                      : ++self->last_generation };
}

static Frame
look_up_frame (const View *view, StkFrameKind kind, guint64 id)
{
  StkResolver *self = view->resolver;
  StkFrameQuery query = { self->builder, kind, id,
                          (gint64) ((guint64) view->time_ns + self->epoch_ns),
                          .interpreter = view->interpreter };
  StkFrameAnswer answer;
  StkCodeRegion region;

  if (kind == STK_FRAME_NATIVE && id == STK_UNWIND_OMITTED)
    return (Frame){ id, view->generation,
                    stk_builder_intern_pseudo_frame (self->builder, NAME_OMITTED), kind };
  if (kind == STK_FRAME_NATIVE)
    query.region = stk_resolver_find_region (self, view->process, view->time_ns, id, 0);
  /* The search for a runtime lists the regions, which moves them. */
  if (query.region != NULL)
    {
      region = *query.region;
      query.region = &region;
    }
  if ((query.region != NULL && query.region->file == NULL)
      || (kind == STK_FRAME_NATIVE
          && stk_jit_frames_cover (view->process->jit, query.region, id, query.monotonic_ns)))
    query.jit = stk_resolver_get_jit_frames (self, view->process);
  else if (query.region != NULL && view->interpreter == NULL
           && view->generation == view->process->generation)
    stk_resolver_look_for_runtime (self, view->process, query.region);

  answer = stk_frame_chain_ask (&self->chain, &query);
  return (Frame){ id, view->generation, answer.frame, kind, answer.kind };
}

static inline Frame
get_frame (const View *view, StkFrameKind kind, guint64 id)
{
  Frame *slot =
      &view->resolver->caches->frames[stk_hash_mix (view->generation << 47, id) % N_CACHED_FRAMES];
  Frame frame;

  if (G_LIKELY (slot->id == id && slot->generation == view->generation && slot->kind == kind))
    return *slot;

  frame = look_up_frame (view, kind, id);
  if (frame.answer_kind != STK_ANSWER_CHANGEABLE)
    *slot = frame;
  return frame;
}

static StkStackId
push_label (StkBuilder *builder, StkStackId parent, const char *name)
{
  return stk_builder_intern_stack (builder, parent,
                                   stk_builder_intern_pseudo_frame (builder, name));
}

static StkStackId
get_root (StkResolver *self, gboolean is_cut)
{
  if (!is_cut)
    return 0;
  if (self->caches->cut_stack == 0)
    self->caches->cut_stack = push_label (self->builder, 0, STK_NAME_CUT);
  return self->caches->cut_stack;
}

static inline guint64
get_address (const guint64 *addresses, guint index, StkAddressesFlags flags)
{
  guint returns = index > 0 ? STK_ADDRESSES_CALLERS_RETURN : STK_ADDRESSES_FIRST_RETURNS;

  return addresses[index] - ((flags & returns) != 0 && addresses[index] != 0);
}

/* Inlined, so that a list of native frames pays nothing for kinds. */
G_ALWAYS_INLINE static inline StkStackId
intern_stack (const View *view, LastStack *last, StkFrameList frames, StkAddressesFlags flags)
{
  StkBuilder *builder = view->resolver->builder;
  Level level = { .stack = get_root (view->resolver, frames.is_cut) };
  guint outermost = frames.count - 1;
  guint depth = 0;

  if (last->generation == view->generation && last->root == level.stack)
    while (depth < MIN (last->n_levels, frames.count)
           && last->levels[depth].id == get_address (frames.ids, outermost - depth, flags)
           && last->levels[depth].kind == stk_frame_list_get_kind (&frames, outermost - depth))
      depth++;

  last->generation = view->generation;
  last->root = level.stack;
  last->n_levels = depth;
  if (frames.count > last->capacity)
    last->levels = g_renew (Level, last->levels, last->capacity = frames.count + 16);
  if (depth > 0)
    level = last->levels[depth - 1];

  for (; depth < frames.count; depth++)
    {
      Frame frame = get_frame (view, stk_frame_list_get_kind (&frames, outermost - depth),
                               get_address (frames.ids, outermost - depth, flags));

      if (level.is_hidden && frame.answer_kind == STK_ANSWER_LASTING
          && stk_hidden_library_is_helper (builder, frame.frame))
        break;

      level.id = frame.id;
      level.kind = frame.kind;
      level.is_hidden = frame.answer_kind == STK_ANSWER_HIDDEN;
      if (!level.is_hidden)
        level.stack = stk_builder_intern_stack (builder, level.stack, frame.frame);
      if (last->n_levels == depth && frame.answer_kind != STK_ANSWER_CHANGEABLE)
        last->levels[last->n_levels++] = level;
    }

  return level.is_hidden ? push_label (builder, level.stack, STK_NAME_OVERHEAD) : level.stack;
}

StkStackId
stk_resolver_intern_stack (StkResolver *self,
                           StkThreadId thread,
                           gint64 time_ns,
                           const guint64 *addresses,
                           guint n_addresses,
                           StkAddressesFlags flags)
{
  LastStack *last = get_last_stack (self, thread);
  View view = make_view (self, last->process, time_ns);
  StkFrameList frames = { addresses, .count = n_addresses,
                          .is_cut = (flags & STK_ADDRESSES_CUT) != 0 };

  return intern_stack (&view, last, frames, flags);
}

static const StkCodeRegion *
find_region_in_view (gconstpointer data, guint64 address)
{
  const View *view = data;

  return stk_resolver_find_region (view->resolver, view->process, view->time_ns, address, 0);
}

StkStackId
stk_resolver_intern_frames (StkResolver *self,
                            StkThreadId thread,
                            gint64 time_ns,
                            const StkFrameList *frames,
                            StkInterpreter *interpreter)
{
  LastStack *last = get_last_stack (self, thread);
  View view = make_view (self, last->process, time_ns);
  StkFrameList shown = *frames;

  view.interpreter = interpreter;
  if (interpreter != NULL && !self->shows_machinery)
    shown =
        stk_interpreter_hide_machinery (interpreter, thread, frames, find_region_in_view, &view);
  return intern_stack (&view, last, shown, 0);
}

StkStackId
stk_resolver_push_frame (
    StkResolver *self, StkStackId parent, StkProcessId process, gint64 time_ns, guint64 address)
{
  View view = make_view (self, process, time_ns);
  Frame frame = get_frame (&view, STK_FRAME_NATIVE, address);

  if (frame.answer_kind == STK_ANSWER_HIDDEN)
    return parent;
  return stk_builder_intern_stack (self->builder, parent, frame.frame);
}

/* Such a runtime leaves the frame pointer out of small methods, which only their code tells. */
static void
copy_method (const View *view,
             const StkCodeRegion *region,
             guint64 address,
             StkUnwindModule *module)
{
  StkInterpreter *interpreter = view->process->interpreter;
  guint8 *code = view->resolver->caches->code;
  guint64 start = address - MIN (address - region->start, CODE_COPY_SIZE / 4);
  gssize size;

  if (interpreter == NULL || !stk_interpreter_get_runtime (interpreter)->klass->compiles_everything)
    return;
  size = stk_process_memory_read (view->process->pid, start, code,
                                  MIN (region->end - start, CODE_COPY_SIZE));
  if (size > 0)
    module->code[0].bytes = (StkUnwindSection){ code, size, start };
}

static bool
find_module (void *user_data, uint64_t address, StkUnwindModule *module)
{
  const View *view = user_data;
  const StkCodeRegion *region = stk_resolver_find_region (
      view->resolver, view->process, view->time_ns, address, UNWINDER_PATIENCE_NS);

  if (region != NULL && region->file != NULL)
    stk_code_file_prepare_unwinding (region->file, address,
                                     stk_code_region_get_offset (region, address), module);
  if (region != NULL && (region->file == NULL || stk_code_file_get_binary (region->file) == NULL))
    copy_method (view, region, address, module);
  return region != NULL;
}

static bool
read_data (void *user_data, uint64_t address, void *buffer, size_t size)
{
  const View *view = user_data;

  return view->resolver->is_live
         && stk_process_memory_read (view->process->pid, address, buffer, size) == (gssize) size;
}

static View
make_view_for_unwinding (StkResolver *self,
                         StkProcessId process,
                         gint64 time_ns,
                         const StkUnwindRegisters *registers)
{
  /* Unlike what the unwinder finds on the stack, this is surely code, so it is worth a look. */
  stk_resolver_find_region (self, stk_resolver_get_process (self, process), time_ns,
                            registers->values[STK_UNWIND_PC], 0);
  return make_view (self, process, time_ns);
}

static inline StkFrameList
unwind (View *view,
        const StkUnwindRegisters *registers,
        const StkUnwindStack *stack,
        guint64 *stack_pointers,
        StkUnwindResult *result)
{
  StkStackCaches *caches = view->resolver->caches;
  StkUnwinder unwinder = { &caches->rules, view->generation, find_module, .user_data = view,
                           .read_data = read_data };
  StkUnwindResult unwound = stk_unwind_with_stack_pointers (
      &unwinder, registers, stack, caches->unwound, stack_pointers, MAX_UNWOUND_FRAMES);

  if (result != NULL)
    *result = unwound;
  return (StkFrameList){ caches->unwound, NULL, stack_pointers, unwound.n_frames,
                         unwound.end != STK_UNWIND_ROOT };
}

static StkStackId
unwind_with_runtime (View *view,
                     StkThreadId thread,
                     const StkUnwindRegisters *registers,
                     const StkUnwindStack *stack,
                     StkUnwindResult *result)
{
  StkResolver *self = view->resolver;
  StkInterpreter *interpreter = view->process->interpreter;
  StkFrameList frames = unwind (view, registers, stack, self->caches->stack_pointers, result);
  StkRemoteThread remote = {
    .memory = { view->process->pid, { stack->address, stack->size }, stack->data },
    .registers = registers,
  };

  frames = stk_resolver_add_runtime_frames (self, interpreter, &remote, &frames);
  if (result != NULL && frames.kinds != NULL)
    result->end = frames.is_cut ? STK_UNWIND_NO_RULE : STK_UNWIND_ROOT;
  return stk_resolver_intern_frames (self, thread, view->time_ns, &frames, interpreter);
}

StkStackId
stk_resolver_unwind (StkResolver *self,
                     StkThreadId thread,
                     gint64 time_ns,
                     const StkUnwindRegisters *registers,
                     const StkUnwindStack *stack,
                     StkUnwindResult *result)
{
  LastStack *last = get_last_stack (self, thread);
  View view = make_view_for_unwinding (self, last->process, time_ns, registers);
  StkInterpreter *interpreter = view.process->interpreter;

  if (G_UNLIKELY (interpreter != NULL) && stk_interpreter_get_runtime (interpreter)->is_known
      && stk_interpreter_get_runtime (interpreter)->klass->is_on_machine_stack)
    return unwind_with_runtime (&view, thread, registers, stack, result);
  return intern_stack (&view, last, unwind (&view, registers, stack, NULL, result), 0);
}

StkFrameList
stk_resolver_unwind_frames (StkResolver *self,
                            StkThreadId thread,
                            gint64 time_ns,
                            const StkUnwindRegisters *registers,
                            const StkUnwindStack *stack,
                            StkUnwindResult *result)
{
  View view =
      make_view_for_unwinding (self, get_last_stack (self, thread)->process, time_ns, registers);

  return unwind (&view, registers, stack, self->caches->stack_pointers, result);
}

StkStackId
stk_resolver_push_kernel_frames (StkResolver *self,
                                 StkStackId user_stack,
                                 const guint64 *addresses,
                                 guint n_addresses)
{
  const View view = { self, .generation = KERNEL_GENERATION };
  StkStackId stack = user_stack;

  for (guint i = n_addresses; i-- > 0;)
    {
      guint64 address = get_address (addresses, i, STK_ADDRESSES_CALLERS_RETURN);

      stack = stk_builder_intern_stack (self->builder, stack,
                                        get_frame (&view, STK_FRAME_KERNEL, address).frame);
    }
  return stack;
}
