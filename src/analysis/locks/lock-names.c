#include "config.h"

#include <glib/gi18n.h>

#include "analysis/locks/locks.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"

#define NAME_COLUMNS 60
/* A module has its headers below this, and no data. */
#define MIN_DATA_ADDRESS 4096

static const struct
{
  const char *name;
  const char *title;
} types[STK_N_LOCK_TYPES] = {
  [STK_LOCK_MUTEX] = { "adaptive_mutex", N_ ("mutex") },
  [STK_LOCK_SPINLOCK] = { "spin_mutex", N_ ("spinlock") },
  [STK_LOCK_RWLOCK] = { "rwlock", N_ ("rwlock") },
  [STK_LOCK_KERNEL] = { "kernel_lock", N_ ("kernel lock") },
  [STK_LOCK_CONDITION] = { "misc", N_ ("condition") },
  [STK_LOCK_SEMAPHORE] = { "misc", N_ ("semaphore") },
  [STK_LOCK_BARRIER] = { "misc", N_ ("barrier") },
  [STK_LOCK_OTHER] = { "misc", N_ ("other") },
};

const char *
stk_lock_type_get_name (StkLockType type)
{
  g_return_val_if_fail (type < STK_N_LOCK_TYPES, "");

  return types[type].name;
}

const char *
stk_wait_event_get_name (StkWaitEvent event)
{
  static const char *const names[STK_N_WAIT_EVENTS] = {
    [STK_WAIT_SLEEP_EXCLUSIVE] = "sleep_exclusive",
    [STK_WAIT_SLEEP_SHARED] = "sleep_shared",
    [STK_WAIT_SPIN] = "spin",
  };

  g_return_val_if_fail (event < STK_N_WAIT_EVENTS, "");

  return names[event];
}

const char *
stk_lock_get_kind (const StkProfile *profile, StkLockId lock)
{
  const StkLock *row = &profile->locks[lock];

  return row->kind != 0 ? profile->strings[row->kind] : _ (types[row->type].title);
}

gboolean
stk_lock_has_variable (const StkProfile *profile, StkLockId lock)
{
  const StkLock *row = &profile->locks[lock];

  /* In a stripped module a lock has only the name of that module, and an offset. */
  for (StkModuleId module = 1;
       module < profile->n_modules && row->symbol_offset >= MIN_DATA_ADDRESS; module++)
    if (profile->modules[module].name == row->symbol)
      return FALSE;
  return row->symbol != 0;
}

StkFunctionId
stk_lock_get_maker (const StkProfile *profile, StkLockId lock)
{
  const StkLock *row = &profile->locks[lock];
  StkStackId stack = row->origin != 0 ? row->origin : row->first_wait;

  return profile->locations[stk_stack_find_own_location (profile, stack)].function;
}

char *
stk_lock_describe (const StkProfile *profile, StkLockId lock)
{
  const StkLock *row = &profile->locks[lock];
  const char *kind = stk_lock_get_kind (profile, lock);
  StkFunctionId maker = stk_lock_get_maker (profile, lock);
  gboolean has_variable = stk_lock_has_variable (profile, lock);
  g_autofree char *function = NULL;

  if (has_variable && row->symbol_offset != 0)
    return g_strdup_printf ("%s+%" G_GINT64_MODIFIER "x", profile->strings[row->symbol],
                            row->symbol_offset);
  if (has_variable)
    return g_strdup (profile->strings[row->symbol]);
  if (maker == 0)
    return g_strdup_printf ("%s 0x%" G_GINT64_MODIFIER "x", kind, row->address);

  function = stk_name_shorten (stk_function_get_name (profile, maker), NAME_COLUMNS);
  /* Translators: a kind of lock, such as "mutex", and a function. */
  return row->origin != 0 ? g_strdup_printf (_ ("%s created in %s"), kind, function)
                          : g_strdup_printf (_ ("%s used in %s"), kind, function);
}

/* What stk_lock_describe() goes by. */
typedef struct
{
  guint64 address;
  StkStringId symbol;
  StkStringId kind;
  StkFunctionId maker;
  guint16 type;
  guint16 has_origin;
  StkLockId first;
} Name;

static gpointer
compute_namesakes (const StkProfile *profile)
{
  g_auto (StkGroups) names = stk_groups_new (sizeof (Name), offsetof (Name, first));
  StkLockId *namesakes = g_new (StkLockId, profile->n_locks);

  for (StkLockId lock = 0; lock < profile->n_locks; lock++)
    {
      const StkLock *row = &profile->locks[lock];
      Name key = { row->symbol_offset, row->symbol };
      guint n_names = names.rows->len;
      Name *name;

      if (!stk_lock_has_variable (profile, lock))
        {
          key = (Name){ .kind = row->kind, stk_lock_get_maker (profile, lock), row->type };
          key.address = key.maker == 0 ? row->address : 0;
          key.has_origin = key.maker != 0 && row->origin != 0;
        }
      name = stk_groups_get (&names, &key);
      name->first = namesakes[lock] = names.rows->len > n_names ? lock : name->first;
    }
  return namesakes;
}

const StkLockId *
stk_lock_namesakes_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_namesakes, g_free };

  g_return_val_if_fail (profile != NULL, NULL);

  return stk_profile_derive (profile, &derivation);
}

char *
stk_open_wait_describe (const StkProfile *profile, const StkOpenWait *wait)
{
  g_autofree char *thread = stk_thread_describe (profile, wait->thread);
  g_autofree char *holder = stk_thread_describe (profile, wait->holder);
  g_autofree char *lock = stk_lock_describe (profile, wait->lock);
  g_autofree char *function =
      stk_name_shorten (stk_function_get_name (profile, wait->function), NAME_COLUMNS);

  if (wait->holder == 0)
    return g_strdup_printf (_ ("%s waits in %s for %s"), thread, function, lock);
  return g_strdup_printf (wait->is_holder_inferred
                              ? _ ("%s waits in %s for %s, probably held by %s")
                              : _ ("%s waits in %s for %s, held by %s"),
                          thread, function, lock, holder);
}
