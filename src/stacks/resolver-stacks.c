/* The part of the resolver that runs for every sample.
 *
 * A thread's stack mostly shares its outer frames with its last one, and those cost a comparison
 * each. The rest cost a look into a direct-mapped cache of frames and one interning of a stack.
 */
#include "base/hash-index.h"
#include "stacks/resolver-private.h"

#define N_CACHED_FRAMES 16384
#define MAX_UNWOUND_FRAMES 16384
#define KERNEL_GENERATION G_MAXUINT64
/* The unwinder also asks about words that only might be addresses. */
#define UNWINDER_PATIENCE_NS 100000000

typedef enum
{
  FRAME_PLAIN,
  FRAME_HIDDEN,
  FRAME_CHANGEABLE, /* its address may mean something else in the same generation */
} FrameKind;

typedef struct
{
  guint64 address;
  guint64 generation; /* 0 in an empty slot */
  StkFrameId frame;
  FrameKind kind;
} Frame;

typedef struct
{
  guint64 address;
  StkStackId stack; /* up to and including this address */
  gboolean is_hidden;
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
  guint64 unwound[MAX_UNWOUND_FRAMES];
};

/* One address space at one time. */
typedef struct
{
  StkResolver *resolver;
  StkResolvedProcess *process;
  gint64 time_ns;
  guint64 generation;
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

  if (thread >= all->len)
    g_ptr_array_set_size (all, thread + 1);
  if (G_LIKELY (all->pdata[thread] != NULL))
    return all->pdata[thread];

  last = all->pdata[thread] = g_new0 (LastStack, 1);
  last->process = stk_builder_peek (self->builder)->threads[thread].process;
  return last;
}

void
stk_resolver_forget_thread (StkResolver *self, StkThreadId thread)
{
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

static Frame *
get_slot (StkResolver *self, guint64 generation, guint64 address)
{
  return &self->caches->frames[stk_hash_mix (generation << 47, address) % N_CACHED_FRAMES];
}

/* Where the hidden library does libc's work in its place, its function's name ends in libc's. */
static void
look_up_hidden_frame (StkResolver *self, const StkRegion *region, Frame *frame)
{
  static const char *const names[] = { "pthread_mutex_lock", "pthread_mutex_unlock" };
  StkBinary *binary = stk_code_file_get_binary (region->file);
  StkSymbol symbol;

  frame->kind = FRAME_HIDDEN;
  if (binary == NULL
      || !stk_binary_find_function (binary, stk_region_get_offset (region, frame->address),
                                    &symbol))
    return;

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    if (g_str_has_suffix (symbol.name, names[i]))
      {
        frame->kind = FRAME_PLAIN;
        frame->frame = stk_builder_intern_pseudo_frame (self->builder, names[i]);
      }
}

static Frame
look_up_frame (const View *view, guint64 address)
{
  StkResolver *self = view->resolver;
  const StkRegion *region =
      stk_resolver_find_region (self, view->process, view->time_ns, address, 0);
  Frame frame = { address, view->generation, 0, FRAME_CHANGEABLE };

  if (region == NULL)
    frame.frame = stk_builder_intern_frame (self->builder, 0, address);
  else if (region->file == NULL)
    frame.frame = stk_jit_frames_intern (stk_resolver_get_jit_frames (self, view->process), address,
                                         (gint64) ((guint64) view->time_ns + self->epoch_ns));
  else if (self->hidden_suffix != NULL
           && g_str_has_suffix (stk_code_file_get_path (region->file), self->hidden_suffix))
    look_up_hidden_frame (self, region, &frame);
  else
    {
      guint64 offset = stk_region_get_offset (region, address);

      frame.kind = FRAME_PLAIN;
      frame.frame =
          stk_builder_intern_frame (self->builder, stk_code_file_get_module (region->file), offset);
      if (stk_builder_get_frame (self->builder, frame.frame)->location == 0)
        stk_namer_add_frame (self->namer, frame.frame, region->file, offset);
    }
  return frame;
}

static inline Frame
get_frame (const View *view, guint64 address)
{
  Frame *slot = get_slot (view->resolver, view->generation, address);
  Frame frame;

  if (G_LIKELY (slot->address == address && slot->generation == view->generation))
    return *slot;

  frame = look_up_frame (view, address);
  if (frame.kind != FRAME_CHANGEABLE)
    *slot = frame;
  return frame;
}

/* Whether the hidden library calls this for its own sake, and not for the program's. */
static gboolean
is_helper (StkBuilder *builder, StkFrameId frame)
{
  static const char *const prefixes[] = {
    "clock_gettime", "_dl_find_object", "__errno_location", "__mem", "__str", "__tls_get_addr",
  };
  const StkProfile *profile = stk_builder_peek (builder);
  const StkLocation *location = &profile->locations[profile->frames[frame].location];
  const char *name;

  while (location->inlined_into != 0)
    location = &profile->locations[location->inlined_into];
  name = stk_profile_get_function_name (profile, location->function);

  for (gsize i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (name, prefixes[i]))
      return TRUE;
  return FALSE;
}

static StkStackId
push_label (StkBuilder *builder, StkStackId parent, const char *name)
{
  return stk_builder_intern_stack (builder, parent,
                                   stk_builder_intern_pseudo_frame (builder, name));
}

static StkStackId
get_root (StkResolver *self, StkAddressesFlags flags)
{
  if (!(flags & STK_ADDRESSES_CUT))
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

static StkStackId
intern_stack (const View *view,
              LastStack *last,
              const guint64 *addresses,
              guint n_addresses,
              StkAddressesFlags flags)
{
  StkBuilder *builder = view->resolver->builder;
  Level level = { .stack = get_root (view->resolver, flags) };
  guint depth = 0;

  if (last->generation == view->generation && last->root == level.stack)
    while (depth < MIN (last->n_levels, n_addresses)
           && last->levels[depth].address
                  == get_address (addresses, n_addresses - 1 - depth, flags))
      depth++;

  last->generation = view->generation;
  last->root = level.stack;
  last->n_levels = depth;
  if (n_addresses > last->capacity)
    last->levels = g_renew (Level, last->levels, last->capacity = n_addresses + 16);
  if (depth > 0)
    level = last->levels[depth - 1];

  for (; depth < n_addresses; depth++)
    {
      Frame frame = get_frame (view, get_address (addresses, n_addresses - 1 - depth, flags));

      if (level.is_hidden && frame.kind == FRAME_PLAIN && is_helper (builder, frame.frame))
        break;

      level.address = frame.address;
      level.is_hidden = frame.kind == FRAME_HIDDEN;
      if (!level.is_hidden)
        level.stack = stk_builder_intern_stack (builder, level.stack, frame.frame);
      if (last->n_levels == depth && frame.kind != FRAME_CHANGEABLE)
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

  return intern_stack (&view, last, addresses, n_addresses, flags);
}

StkStackId
stk_resolver_push_frame (
    StkResolver *self, StkStackId parent, StkProcessId process, gint64 time_ns, guint64 address)
{
  View view = make_view (self, process, time_ns);
  Frame frame = get_frame (&view, address);

  if (frame.kind == FRAME_HIDDEN)
    return parent;
  return stk_builder_intern_stack (self->builder, parent, frame.frame);
}

static bool
find_module (void *user_data, uint64_t address, StkUnwindModule *module)
{
  const View *view = user_data;
  const StkRegion *region = stk_resolver_find_region (view->resolver, view->process, view->time_ns,
                                                      address, UNWINDER_PATIENCE_NS);

  if (region != NULL && region->file != NULL)
    stk_code_file_prepare_unwinding (region->file, address, stk_region_get_offset (region, address),
                                     module);
  return region != NULL;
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
  StkUnwinder unwinder = { .cache = &self->caches->rules, .find_module = find_module };
  StkUnwindResult unwound;
  View view;

  /* Unlike what the unwinder finds on the stack, this is surely code, so it is worth a look. */
  stk_resolver_find_region (self, stk_resolver_get_process (self, last->process), time_ns,
                            registers->values[STK_UNWIND_PC], 0);

  view = make_view (self, last->process, time_ns);
  unwinder.generation = view.generation;
  unwinder.user_data = &view;
  unwound = stk_unwind (&unwinder, registers, stack, self->caches->unwound, MAX_UNWOUND_FRAMES);
  if (result != NULL)
    *result = unwound;
  return intern_stack (&view, last, self->caches->unwound, unwound.n_frames,
                       unwound.end == STK_UNWIND_ROOT ? 0 : STK_ADDRESSES_CUT);
}

static void
name_kernel_frame (StkResolver *self, StkFrameId frame, guint64 address)
{
  const StkRegion *text = &self->kernel_text;
  StkBinary *binary;
  guint64 offset;

  stk_name_frame_by_offset (self->builder, frame, 0);
  if (self->kernel_symbols != NULL)
    stk_namer_add_kernel_frame (self->namer, frame, self->kernel_symbols,
                                address - self->kernel_shift);
  else if (text->start <= address && address < text->end
           && (binary = stk_code_file_get_binary (text->file)) != NULL
           && stk_binary_address_to_offset (
               binary, address - text->start + stk_binary_get_base_address (binary), &offset))
    stk_namer_add_frame (self->namer, frame, text->file, offset);
}

static StkFrameId
get_kernel_frame (StkResolver *self, guint64 address)
{
  Frame *slot = get_slot (self, KERNEL_GENERATION, address);
  StkModuleId module;
  StkFrameId frame;

  if (G_LIKELY (slot->address == address && slot->generation == KERNEL_GENERATION))
    return slot->frame;

  module =
      stk_builder_intern_module (self->builder, STK_KERNEL_MODULE_PATH, NULL, STK_MODULE_KERNEL);
  frame = stk_builder_intern_frame (self->builder, module, address);
  *slot = (Frame){ address, KERNEL_GENERATION, frame, FRAME_PLAIN };
  if (stk_builder_get_frame (self->builder, frame)->location == 0)
    name_kernel_frame (self, frame, address);
  return frame;
}

StkStackId
stk_resolver_push_kernel_frames (StkResolver *self,
                                 StkStackId user_stack,
                                 const guint64 *addresses,
                                 guint n_addresses)
{
  StkStackId stack = user_stack;

  for (guint i = n_addresses; i-- > 0;)
    stack = stk_builder_intern_stack (
        self->builder, stack,
        get_kernel_frame (self, get_address (addresses, i, STK_ADDRESSES_CALLERS_RETURN)));
  return stack;
}
