#include "profile/profile-private.h"

typedef struct
{
  const StkDerivation *derivation;
  GMutex computing;
  gboolean done;
  gpointer result;
} Derived;

typedef struct
{
  StkProfile profile;
  StkBlock *blocks[STK_N_TABLES];
  StkStringStore *strings;
  GMutex mutex;
  GHashTable *derived; /* StkDerivation → Derived */
} OwningProfile;

static void
clear_string_store (gpointer data)
{
  g_string_chunk_free (((StkStringStore *) data)->chunk);
}

void
stk_string_store_unref (StkStringStore *store)
{
  g_atomic_rc_box_release_full (store, clear_string_store);
}

static void
free_derived (gpointer data)
{
  Derived *derived = data;

  if (derived->result != NULL)
    derived->derivation->destroy (derived->result);
  g_mutex_clear (&derived->computing);
  g_free (derived);
}

StkProfile *
stk_profile_new (const StkProfile *view, StkTable tables[STK_N_TABLES], StkStringStore *strings)
{
  OwningProfile *self = g_atomic_rc_box_new0 (OwningProfile);

  self->profile = *view;
  for (guint i = 0; i < STK_N_TABLES; i++)
    self->blocks[i] = stk_table_share (&tables[i]);
  self->strings = g_atomic_rc_box_acquire (strings);
  g_mutex_init (&self->mutex);
  self->derived = g_hash_table_new_full (NULL, NULL, NULL, free_derived);
  return &self->profile;
}

static void
clear_profile (gpointer data)
{
  OwningProfile *self = data;

  g_hash_table_unref (self->derived);
  g_mutex_clear (&self->mutex);
  stk_string_store_unref (self->strings);
  for (guint i = 0; i < STK_N_TABLES; i++)
    stk_block_unref (self->blocks[i]);
}

StkProfile *
stk_profile_ref (const StkProfile *self)
{
  return g_atomic_rc_box_acquire ((StkProfile *) self);
}

void
stk_profile_unref (StkProfile *self)
{
  g_atomic_rc_box_release_full (self, clear_profile);
}

const char *
stk_profile_get_property (const StkProfile *self, const char *key)
{
  for (guint32 i = self->n_properties; i-- > 0;)
    if (g_str_equal (self->strings[self->properties[i].key], key))
      return self->strings[self->properties[i].value];
  return NULL;
}

double
stk_profile_get_usable_cpus (const StkProfile *self)
{
  const char *text = stk_profile_get_property (self, STK_PROPERTY_USABLE_CPUS);
  double n_cpus;

  if (text == NULL)
    text = stk_profile_get_property (self, STK_PROPERTY_CPUS);
  n_cpus = text != NULL ? g_ascii_strtod (text, NULL) : 0;
  return n_cpus >= 0.001 && n_cpus < G_MAXINT ? n_cpus : G_MAXINT;
}

static Derived *
ensure_derived (OwningProfile *self, const StkDerivation *derivation)
{
  Derived *derived;

  g_mutex_lock (&self->mutex);
  derived = g_hash_table_lookup (self->derived, derivation);
  if (derived == NULL)
    {
      derived = g_new0 (Derived, 1);
      derived->derivation = derivation;
      g_mutex_init (&derived->computing);
      g_hash_table_insert (self->derived, (gpointer) derivation, derived);
    }
  g_mutex_unlock (&self->mutex);
  return derived;
}

gconstpointer
stk_profile_derive (const StkProfile *self, const StkDerivation *derivation)
{
  Derived *derived = ensure_derived ((OwningProfile *) self, derivation);

  g_mutex_lock (&derived->computing);
  if (!derived->done)
    {
      derived->result = derivation->compute (self);
      derived->done = TRUE;
    }
  g_mutex_unlock (&derived->computing);
  return derived->result;
}
