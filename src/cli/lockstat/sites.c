#include "config.h"

#include <glib/gi18n.h>

#include "analysis/locks/locks.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/lockstat/sites.h"

#define ANY (-1)
#define NAME_COLUMNS 60
#define MAX_LISTED_NAMES 8
#define ADDRESS_FORMAT "%016" G_GINT64_MODIFIER "x"

/* In the order in which they are printed. Scripts look for these titles, so they stay in English.
 */
static const struct
{
  int type;
  int event;
  const char *title;
} tables[] = {
  { STK_LOCKSTAT_ADAPTIVE_MUTEX, STK_WAIT_SPIN, "Adaptive mutex spin" },
  { STK_LOCKSTAT_ADAPTIVE_MUTEX, ANY, "Adaptive mutex sleep" },
  { STK_LOCKSTAT_SPIN_MUTEX, ANY, "Spin mutex spin" },
  { STK_LOCKSTAT_RWLOCK, STK_WAIT_SLEEP_EXCLUSIVE, "RW lock sleep (writer)" },
  { STK_LOCKSTAT_RWLOCK, STK_WAIT_SLEEP_SHARED, "RW lock sleep (reader)" },
  { STK_LOCKSTAT_RWLOCK, STK_WAIT_SPIN, "RW lock spin" },
  { STK_LOCKSTAT_KERNEL_LOCK, STK_WAIT_SPIN, "Kernel lock spin" },
  { STK_LOCKSTAT_KERNEL_LOCK, STK_WAIT_SLEEP_EXCLUSIVE, "Kernel lock sleep (writer)" },
  { STK_LOCKSTAT_KERNEL_LOCK, STK_WAIT_SLEEP_SHARED, "Kernel lock sleep (reader)" },
  { ANY, STK_WAIT_SPIN, "Spin" },
  { ANY, STK_WAIT_SLEEP_EXCLUSIVE, "Sleep (writer)" },
  { ANY, STK_WAIT_SLEEP_SHARED, "Sleep (reader)" },
  { STK_LOCKSTAT_PREEMPTION, ANY, "Kernel preemption defer" },
  { STK_LOCKSTAT_MISC, ANY, "Miscellaneous wait" },
};

typedef struct
{
  const char *name; /* NULL until it has been worked out */
  const char *variable;
  guint32 number;
  gboolean is_wanted;
} Lock;

typedef struct
{
  const char *name; /* NULL until it has been worked out */
  const char *function;
  gboolean is_wanted;
} Caller;

typedef struct
{
  guint64 address;
  StkProcessId process;
  StkStringId symbol;
  guint64 origin;
} LockKey;

typedef struct
{
  const StkProfile *profile;
  const StkLockstatOptions *options;
  Lock *locks;
  Caller *callers; /* by stack */
  StkGroups lock_keys;
  StkGroups sites;
} Collector;

const char *
stk_lockstat_get_title (guint32 table)
{
  return tables[table].title;
}

/* Idle waits and preemption are no contention, so -x keeps them apart. */
static guint32
find_table (const StkLockstatOptions *options, StkLockstatType type, StkWaitEvent event)
{
  int wanted = options->merge_types && type < STK_LOCKSTAT_PREEMPTION ? ANY : (int) type;
  guint32 table = 0;

  while (tables[table].type != wanted
         || (tables[table].event != ANY && tables[table].event != (int) event))
    table++;
  return table;
}

static StkLockstatType
get_type (const StkLock *lock)
{
  static const StkLockstatType types[] = {
    [STK_LOCK_MUTEX] = STK_LOCKSTAT_ADAPTIVE_MUTEX,
    [STK_LOCK_SPINLOCK] = STK_LOCKSTAT_SPIN_MUTEX,
    [STK_LOCK_RWLOCK] = STK_LOCKSTAT_RWLOCK,
    [STK_LOCK_KERNEL] = STK_LOCKSTAT_KERNEL_LOCK,
  };

  return stk_lock_type_is_idle (lock->type) ? STK_LOCKSTAT_MISC : types[lock->type];
}

static const char *
intern (char *text)
{
  g_autofree char *owned = text;

  return g_intern_string (owned);
}

/* A lock without a variable is "@" and the function that created it or first waited for it. */
static const char *
name_lock (const StkProfile *profile, StkLockId id, gboolean by_variable)
{
  const StkLock *lock = &profile->locks[id];
  StkFunctionId maker = stk_lock_get_maker (profile, id);
  g_autofree char *function = NULL;

  if (stk_lock_has_variable (profile, id))
    return by_variable ? g_intern_string (profile->strings[lock->symbol])
                       : intern (stk_lock_describe (profile, id));
  if (maker == 0)
    return intern (g_strdup_printf (ADDRESS_FORMAT, lock->address));
  function = stk_name_shorten (stk_function_get_name (profile, maker), NAME_COLUMNS);
  return intern (g_strconcat ("@", function, NULL));
}

static gboolean
has_address (const StkLock *lock, const char *text)
{
  guint64 address;

  text += g_ascii_strncasecmp (text, "0x", 2) == 0 ? 2 : 0;
  return g_ascii_string_to_unsigned (text, 16, 1, G_MAXUINT64, &address, NULL)
         && address == lock->address;
}

static const Lock *
get_lock (Collector *self, StkLockId id)
{
  const StkLockstatOptions *options = self->options;
  const StkLock *row = &self->profile->locks[id];
  LockKey key = { row->address, row->process };
  Lock *lock = &self->locks[id];

  if (lock->name != NULL)
    return lock;

  lock->name = name_lock (self->profile, id, FALSE);
  lock->variable = name_lock (self->profile, id, TRUE);
  lock->is_wanted = options->lock == NULL || g_str_equal (options->lock, lock->name)
                    || g_str_equal (options->lock, lock->variable)
                    || has_address (row, options->lock);

  if (options->by_variable && stk_lock_has_variable (self->profile, id))
    key = (LockKey){ row->address - row->symbol_offset, row->process, row->symbol };
  else if (options->by_variable && row->block_address != 0)
    key.address = row->block_address;
  /* Where the block is not known, locks that one call site made are most likely one array. */
  else if (options->by_variable && row->origin != 0)
    key = (LockKey){ .process = row->process, .origin = row->origin };
  lock->number = 1 + stk_groups_get_index (&self->lock_keys, &key);
  return lock;
}

/* The innermost frame that is not the lock's own code: the user's, or in the kernel the kernel's.
 */
static StkFrameId
find_call_site (const StkProfile *profile, StkStackId stack)
{
  const guint8 *kinds = stk_code_kinds_get (profile);
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  StkFrameId site = profile->stacks[stack].frame;
  int best_kind = STK_CODE_RUNTIME;

  for (; stack != 0; stack = profile->stacks[stack].parent)
    {
      StkFrameId frame = profile->stacks[stack].frame;

      for (guint i = stk_frame_get_locations (profile, frame, chain); i-- > 0;)
        {
          StkCodeKind kind = kinds[profile->locations[chain[i]].function];

          if (kind == STK_CODE_OWN || kind == STK_CODE_KERNEL)
            return frame;
          if ((int) kind > best_kind)
            {
              best_kind = (int) kind;
              site = frame;
            }
        }
    }
  return site;
}

static const Caller *
get_caller (Collector *self, StkStackId stack)
{
  const StkProfile *profile = self->profile;
  const char *wanted = self->options->function;
  Caller *caller = &self->callers[stack];
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  StkFunctionId function = 0;
  const StkFrame *frame;
  guint length;

  if (caller->name != NULL)
    return caller;

  frame = &profile->frames[find_call_site (profile, stack)];
  length = stk_frame_get_locations (profile, frame - profile->frames, chain);
  caller->is_wanted = wanted == NULL;
  for (guint i = 0; i < length; i++)
    {
      function = profile->locations[chain[i]].function;
      caller->is_wanted |=
          wanted != NULL && stk_name_is (stk_function_get_name (profile, function), wanted);
    }

  caller->function =
      intern (stk_name_shorten (stk_function_get_name (profile, function), NAME_COLUMNS));
  caller->name = caller->function;
  /* A frame lies inside its call, and lockstat shows the return address. */
  if (!self->options->by_function && frame->function_offset != 0)
    caller->name = intern (g_strdup_printf ("%s+%x", caller->function, frame->function_offset + 1));
  return caller;
}

static void
add_site (Collector *self,
          guint32 table,
          const Lock *lock,
          StkStackId stack,
          gint64 count,
          gint64 wait_ns)
{
  const StkLockstatOptions *options = self->options;
  const Caller *caller = get_caller (self, stack);
  StkLockstatSite key = { table, options->merge_locks ? 0 : lock->number,
                          options->merge_callers ? NULL : caller->name };
  StkLockstatSite *site;

  if (!lock->is_wanted || !caller->is_wanted)
    return;

  site = stk_groups_get (&self->sites, &key);
  if (site->lock_name == NULL)
    site->lock_name = options->merge_locks   ? "0000000000000000"
                      : options->by_variable ? lock->variable
                                             : lock->name;
  stk_accumulate (&site->count, count);
  stk_accumulate (&site->wait_ns, wait_ns);
}

static void
add_waits (Collector *self)
{
  const StkLockstatOptions *options = self->options;

  for (guint32 i = 0; i < self->profile->n_waits; i++)
    {
      const StkWait *row = &self->profile->waits[i];
      StkLockstatType type = get_type (&self->profile->locks[row->lock]);
      const Lock *lock = get_lock (self, row->lock);

      get_caller (self, row->stack);
      if ((options->types == 0 || (options->types & 1U << type))
          && (options->events == 0 || (options->events & 1U << row->event)))
        add_site (self, find_table (options, type, row->event), lock, row->stack, row->count,
                  row->wait_ns);
    }
}

static void
add_preemptions (Collector *self)
{
  const StkLockstatOptions *options = self->options;
  Lock cpu = { "<cpu>", "<cpu>", .is_wanted = options->lock == NULL };

  if (!(options->types & 1U << STK_LOCKSTAT_PREEMPTION)
      || (options->events != 0 && !(options->events & 1U << STK_WAIT_SPIN)))
    return;
  for (guint32 i = 0; i < self->profile->n_samples; i++)
    if (self->profile->samples[i].state == STK_STATE_PREEMPTED)
      add_site (self, find_table (options, STK_LOCKSTAT_PREEMPTION, STK_WAIT_SPIN), &cpu,
                self->profile->samples[i].stack, 1, self->profile->samples[i].weight_ns);
}

static void
report_unknown (const char *wanted, GHashTable *known, gboolean is_lock, GError **error)
{
  guint n_names;
  g_autofree const char **names = (const char **) g_hash_table_get_keys_as_array (known, &n_names);
  const char *suggestion = stk_cli_suggest (wanted, names);
  g_autofree char *problem =
      is_lock ? g_strdup_printf (_ ("No thread waited for a lock “%s”"), wanted)
              : g_strdup_printf (_ ("No thread waited in a function “%s”"), wanted);
  g_autofree char *list = NULL;

  names[MIN (n_names, MAX_LISTED_NAMES)] = NULL;
  list = g_strjoinv (", ", (char **) names);
  if (suggestion != NULL)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA, _ ("%s; did you mean “%s”?"), problem,
                 suggestion);
  else if (n_names > 0)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA, _ ("%s; those with waits are %s%s"), problem,
                 list, n_names > MAX_LISTED_NAMES ? ", …" : "");
  else
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA, _ ("%s, nor for any lock at all"), problem);
}

static gboolean
check_filters (const Collector *self, GError **error)
{
  g_autoptr (GHashTable) locks = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) functions = g_hash_table_new (g_str_hash, g_str_equal);
  gboolean has_lock = self->options->lock == NULL;
  gboolean has_function = self->options->function == NULL;

  for (const Lock *lock = self->locks; lock < self->locks + self->profile->n_locks; lock++)
    if (lock->name != NULL)
      {
        has_lock |= lock->is_wanted;
        g_hash_table_add (locks, (gpointer) lock->variable);
      }
  for (const Caller *caller = self->callers; caller < self->callers + self->profile->n_stacks;
       caller++)
    if (caller->name != NULL)
      {
        has_function |= caller->is_wanted;
        g_hash_table_add (functions, (gpointer) caller->function);
      }

  if (!has_lock)
    report_unknown (self->options->lock, locks, TRUE, error);
  else if (!has_function)
    report_unknown (self->options->function, functions, FALSE, error);
  return has_lock && has_function;
}

static int
compare_sites (gconstpointer a, gconstpointer b)
{
  const StkLockstatSite *x = a;
  const StkLockstatSite *y = b;

  return x->table != y->table ? STK_COMPARE (x->table, y->table) : STK_COMPARE (x->lock, y->lock);
}

GArray *
stk_lockstat_list_sites (const StkProfile *profile,
                         const StkLockstatOptions *options,
                         GError **error)
{
  g_autofree Lock *locks = g_new0 (Lock, profile->n_locks);
  g_autofree Caller *callers = g_new0 (Caller, profile->n_stacks);
  Collector self = { profile,
                     options,
                     locks,
                     callers,
                     stk_groups_new (sizeof (LockKey), sizeof (LockKey)),
                     stk_groups_new (sizeof (StkLockstatSite),
                                     offsetof (StkLockstatSite, lock_name)) };
  GArray *sites;

  add_waits (&self);
  add_preemptions (&self);
  sites = check_filters (&self, error) ? stk_groups_finish (&self.sites, compare_sites) : NULL;
  stk_groups_clear (&self.lock_keys);
  stk_groups_clear (&self.sites);
  return sites;
}
