#include "config.h"

#include "record/sources/agent/locks/totals.h"

#include "base/id-map.h"
#include "record/session/clock.h"

#include <glib/gi18n.h>

#define DEFAULT_CAPACITY 100000
/* A lock that has given its places back still has its row, in memory and in the capture. */
#define ROWS_PER_PLACE 5

/* A wait keeps a row of its own if it is long, or among the first since the last flush. */
#define OWN_ROWS_PER_FLUSH 500
#define LONG_CONTENTION_NS STK_MILLISECOND
#define LONG_IDLING_NS (20 * STK_MILLISECOND)
#define MERGING_SPAN_NS (50 * STK_MILLISECOND)

#define CLAIMS_TO_SEARCH 8
#define MAX_UNPAID_CLAIMS 4096
#define MAX_EARLY_DELAYS 256

typedef struct
{
  guint64 ticket;
  gint64 end_ns;
  gint64 delay_ns;
} Delay;

struct _StkLockEntry
{
  StkLock lock;
  StkLockId id; /* 0 until its first wait */
  StkFrameId first_caller;
  guint n_callers;
  guint n_places; /* of the quota: one for each caller, until it is destroyed */
  gboolean is_pool;
  gboolean is_destroyed;
  gboolean has_news;

  gint64 unblamed_ns[STK_N_WAIT_EVENTS];
  gint64 first_ns; /* the span of its waits */
  gint64 last_ns;
  StkThreadId sole_holder; /* if all of its waits named the same one */

  StkBlame latest_claim;
  guint64 latest_ticket;
  GArray *claims;       /* StkBlame, yet to be paid; may be NULL */
  GArray *early_delays; /* Delay; may be NULL */
};

struct _StkLockTotals
{
  StkBuilder *builder;
  StkLockQuota *quota;
  StkLockNamer namer;
  gpointer user_data;

  GPtrArray *entries;
  GHashTable *by_address;
  StkIdMap pairs; /* of lock and caller's frame */
  StkLockEntry *pools[STK_N_LOCK_TYPES];
  GPtrArray *with_news;
  /* Empty arrays, or NULL. Most locks need theirs only for a moment. */
  GArray *spare_claims;
  GArray *spare_delays;

  GArray *merged_waits;
  StkHashIndex merged_index;
  guint n_own_rows;
};

void
stk_lock_quota_init (StkLockQuota *self, guint capacity)
{
  *self = (StkLockQuota){ .capacity = capacity != 0 ? capacity : DEFAULT_CAPACITY };
}

void
stk_lock_quota_report (const StkLockQuota *self, StkBuilder *builder)
{
  g_autofree char *text = NULL;

  if (self->n_pooled_waits == 0)
    return;

  text = g_strdup_printf (
      ngettext ("The table of %u locks and callers overflowed, so %lu wait is listed under “%s”.",
                "The table of %u locks and callers overflowed, so %lu waits are listed under “%s”.",
                self->n_pooled_waits),
      self->capacity, (gulong) self->n_pooled_waits, STK_NAME_OTHER_LOCKS);
  stk_builder_add_notice (builder, "lock-overflow", text,
                          _ ("Give “stoker locks” a larger table with -b."));
}

static void
free_entry (gpointer data)
{
  StkLockEntry *self = data;

  g_clear_pointer (&self->claims, g_array_unref);
  g_clear_pointer (&self->early_delays, g_array_unref);
  g_free (self);
}

StkLockTotals *
stk_lock_totals_new (StkBuilder *builder,
                     StkLockQuota *quota,
                     StkLockNamer namer,
                     gpointer user_data)
{
  StkLockTotals *self = g_new0 (StkLockTotals, 1);

  *self = (StkLockTotals){
    .builder = builder,
    .quota = quota,
    .namer = namer,
    .user_data = user_data,
    .entries = g_ptr_array_new_with_free_func (free_entry),
    .by_address = g_hash_table_new (NULL, NULL),
    .with_news = g_ptr_array_new (),
    .merged_waits = g_array_new (FALSE, FALSE, sizeof (StkWait)),
  };
  stk_id_map_init (&self->pairs);
  stk_hash_index_init (&self->merged_index);
  return self;
}

static StkLockEntry *
add_entry (StkLockTotals *self, const StkLock *lock)
{
  StkLockEntry *entry = g_new0 (StkLockEntry, 1);

  entry->lock = *lock;
  g_ptr_array_add (self->entries, entry);
  return entry;
}

static StkLockEntry *
get_pool (StkLockTotals *self, const StkLock *lock)
{
  StkLockEntry **pool = &self->pools[lock->type];

  if (*pool == NULL)
    {
      *pool =
          add_entry (self, &(StkLock){
                               .process = lock->process,
                               .type = lock->type,
                               .symbol = stk_builder_intern (self->builder, STK_NAME_OTHER_LOCKS),
                           });
      (*pool)->is_pool = TRUE;
    }
  return *pool;
}

/* A lock that is made again in the same place by the same code goes on as one. */
static gboolean
is_same_lock (const StkLockEntry *entry, const StkLock *lock)
{
  if (entry->lock.type != lock->type)
    return FALSE;
  if (entry->lock.symbol != 0)
    return TRUE;
  if (lock->origin != 0)
    return lock->origin == entry->lock.origin;
  return !entry->is_destroyed
         || (entry->lock.origin == 0 && lock->first_wait != 0
             && lock->first_wait == entry->lock.first_wait);
}

StkLockEntry *
stk_lock_totals_open (StkLockTotals *self, const StkLock *lock)
{
  gboolean is_idle = stk_lock_type_is_idle (lock->type);
  StkLockQuota *quota = self->quota;
  gpointer key = GSIZE_TO_POINTER (lock->address);
  StkLockEntry *entry = g_hash_table_lookup (self->by_address, key);

  if (entry != NULL && is_same_lock (entry, lock))
    {
      entry->is_destroyed = FALSE;
      return entry;
    }
  if (quota->n_pairs[is_idle] >= quota->capacity
      || quota->n_locks[is_idle] / ROWS_PER_PLACE >= quota->capacity)
    return get_pool (self, lock);

  quota->n_locks[is_idle]++;
  entry = add_entry (self, lock);
  g_hash_table_insert (self->by_address, key, entry);
  return entry;
}

static void
hold_places (StkLockTotals *self, StkLockEntry *entry, guint n_places)
{
  self->quota->n_pairs[stk_lock_type_is_idle (entry->lock.type)] += n_places - entry->n_places;
  entry->n_places = n_places;
}

void
stk_lock_totals_note_destroyed (StkLockTotals *self, guint64 address)
{
  StkLockEntry *entry = g_hash_table_lookup (self->by_address, GSIZE_TO_POINTER (address));

  if (entry == NULL)
    return;
  entry->is_destroyed = TRUE;
  hold_places (self, entry, 0);
}

gint64
stk_lock_entry_get_release_time (const StkLockEntry *self)
{
  return self->latest_claim.time_ns + self->latest_claim.span_ns;
}

static void
mark_news (StkLockTotals *self, StkLockEntry *entry)
{
  if (!entry->has_news)
    g_ptr_array_add (self->with_news, entry);
  entry->has_news = TRUE;
}

static void
widen_span (gint64 *time_ns, gint64 *span_ns, gint64 other_ns, gint64 other_span_ns)
{
  gint64 end_ns = MAX (*time_ns + *span_ns, other_ns + other_span_ns);

  *time_ns = MIN (*time_ns, other_ns);
  *span_ns = end_ns - *time_ns;
}

/* Waits of one class are within a factor of four, so that a histogram can be made of the rows. */
static guint
get_length_class (const StkWait *wait)
{
  return g_bit_storage (wait->longest_ns) / 2;
}

static gboolean
can_merge (const StkWait *row, const StkWait *wait)
{
  return row->lock == wait->lock && row->stack == wait->stack && row->thread == wait->thread
         && row->event == wait->event && get_length_class (row) == get_length_class (wait)
         && row->time_ns / MERGING_SPAN_NS == wait->time_ns / MERGING_SPAN_NS;
}

static void
merge_wait (StkLockTotals *self, const StkWait *wait)
{
  guint64 hash = stk_hash_mix (stk_hash_mix (wait->thread, (guint64) wait->lock << 32),
                               (guint64) wait->stack << 32 ^ wait->time_ns / MERGING_SPAN_NS << 6
                                   ^ get_length_class (wait));
  StkProbe probe = stk_hash_index_probe (&self->merged_index, (guint32) hash);

  for (guint32 number; (number = stk_probe_next (&probe)) != 0;)
    {
      StkWait *row = &g_array_index (self->merged_waits, StkWait, number - 1);

      if (!can_merge (row, wait))
        continue;

      widen_span (&row->time_ns, &row->span_ns, wait->time_ns, wait->span_ns);
      row->wait_ns += wait->wait_ns;
      row->longest_ns = MAX (row->longest_ns, wait->longest_ns);
      row->count += wait->count;
      row->flags |= wait->flags;
      if (row->holder != wait->holder)
        row->holder = 0;
      return;
    }

  g_array_append_val (self->merged_waits, *wait);
  stk_hash_index_insert (&self->merged_index, &probe, self->merged_waits->len);
}

static void
write_wait (StkLockTotals *self, const StkWait *wait, gboolean is_idle)
{
  if ((wait->flags & STK_WAIT_UNFINISHED)
      || wait->longest_ns >= (is_idle ? LONG_IDLING_NS : LONG_CONTENTION_NS)
      || self->n_own_rows++ < OWN_ROWS_PER_FLUSH)
    stk_builder_add_wait (self->builder, wait);
  else
    merge_wait (self, wait);
}

static void
add_lock_row (StkLockTotals *self, StkLockEntry *entry, const StkWait *wait)
{
  entry->lock.first_wait = wait->stack;
  if (!entry->is_pool)
    self->namer (self->user_data, &entry->lock, wait->time_ns);
  entry->id = stk_builder_add_lock (self->builder, &entry->lock);
  entry->first_ns = wait->time_ns;
  entry->sole_holder = wait->holder;
}

/* A lock that has an entry is never refused another caller. */
static void
count_caller (StkLockTotals *self, StkLockEntry *entry, StkStackId stack)
{
  StkFrameId caller = stk_builder_get_stack (self->builder, stack)->frame;

  /* Most locks have one caller, and stay out of the map. */
  if (entry->n_callers == 0)
    {
      entry->n_callers = 1;
      entry->first_caller = caller;
    }
  else if (caller != entry->first_caller)
    {
      guint32 n_known = stk_id_map_get_size (&self->pairs);

      entry->n_callers += stk_id_map_intern (&self->pairs, entry->id, caller) > n_known;
    }
  hold_places (self, entry, entry->n_callers);
}

void
stk_lock_totals_add_wait (StkLockTotals *self, StkLockEntry *entry, const StkWait *wait)
{
  gboolean is_idle = stk_lock_type_is_idle (entry->lock.type);
  StkWait row = *wait;

  if (G_UNLIKELY (entry->id == 0))
    add_lock_row (self, entry, wait);
  if (entry->is_pool)
    self->quota->n_pooled_waits += wait->count;
  else
    count_caller (self, entry, wait->stack);

  row.lock = entry->id;
  write_wait (self, &row, is_idle);
  if (is_idle)
    return;

  entry->unblamed_ns[wait->event] += wait->wait_ns;
  entry->first_ns = MIN (entry->first_ns, wait->time_ns);
  entry->last_ns = MAX (entry->last_ns, wait->time_ns + wait->span_ns);
  if (wait->holder != entry->sole_holder)
    entry->sole_holder = 0;
  mark_news (self, entry);
}

static GArray *
take_array (GArray **spare, guint element_size)
{
  return *spare != NULL ? g_steal_pointer (spare) : g_array_new (FALSE, FALSE, element_size);
}

static void
give_back_if_empty (GArray **array, GArray **spare)
{
  if (*array == NULL || (*array)->len > 0)
    return;
  g_clear_pointer (spare, g_array_unref);
  *spare = g_steal_pointer (array);
}

static void
queue_claim (StkLockTotals *self, StkLockEntry *entry, const StkBlame *claim)
{
  GArray *claims = entry->claims;

  if (claims == NULL)
    claims = entry->claims = take_array (&self->spare_claims, sizeof (StkBlame));
  mark_news (self, entry);

  for (guint i = claims->len; i > 0 && i + CLAIMS_TO_SEARCH > claims->len; i--)
    {
      StkBlame *row = &g_array_index (claims, StkBlame, i - 1);

      if (row->stack == claim->stack && row->thread == claim->thread && row->event == claim->event
          && claim->time_ns + claim->span_ns - row->time_ns < MERGING_SPAN_NS)
        {
          widen_span (&row->time_ns, &row->span_ns, claim->time_ns, claim->span_ns);
          row->wait_ns += claim->wait_ns;
          return;
        }
    }
  g_array_append_val (claims, *claim);
}

static void
queue_delay (StkLockTotals *self, StkLockEntry *entry, const StkBlame *claim, const Delay *delay)
{
  StkBlame row = *claim;

  row.time_ns = MIN (claim->time_ns + claim->span_ns, delay->end_ns);
  row.span_ns = delay->end_ns - row.time_ns;
  row.wait_ns = delay->delay_ns;
  queue_claim (self, entry, &row);
}

static void
write_blame (StkLockTotals *self, StkLockEntry *entry, StkBlame row)
{
  row.lock = entry->id;
  if (row.stack == 0)
    row.stack = stk_builder_intern_stack (
        self->builder, 0, stk_builder_intern_pseudo_frame (self->builder, STK_NAME_UNKNOWN));
  stk_builder_add_blame (self->builder, &row);
  entry->unblamed_ns[row.event] -= row.wait_ns;
}

static void
pay_from (StkLockTotals *self, StkLockEntry *entry, StkBlame *claim, guint event, gint64 most_ns)
{
  StkBlame row = *claim;

  row.event = event;
  row.wait_ns = MIN (most_ns, entry->unblamed_ns[event]);
  if (row.wait_ns <= 0)
    return;
  write_blame (self, entry, row);
  claim->wait_ns -= row.wait_ns;
}

/* It has kept out readers and writers alike, so it is paid from both in proportion. */
static void
pay_sole_holder (StkLockTotals *self, StkLockEntry *entry, StkBlame *claim)
{
  double shared_ns = (double) entry->unblamed_ns[STK_WAIT_SLEEP_SHARED];
  double exclusive_ns = (double) entry->unblamed_ns[STK_WAIT_SLEEP_EXCLUSIVE];

  if (shared_ns > 0)
    pay_from (self, entry, claim, STK_WAIT_SLEEP_SHARED,
              (gint64) ((double) claim->wait_ns * shared_ns / (shared_ns + exclusive_ns)));
  for (guint event = 0; event < STK_N_WAIT_EVENTS; event++)
    pay_from (self, entry, claim, event, claim->wait_ns);
}

/* A reader keeps out only writers, unless the lock makes readers queue behind those. That shows as
 * waiting that is left when @is_last.
 */
static void
pay_claims (StkLockTotals *self, StkLockEntry *entry, gboolean is_last)
{
  StkBlame *claims;
  guint n_claims;
  guint n_unpaid = 0;

  if (entry->claims == NULL)
    return;

  claims = (StkBlame *) entry->claims->data;
  n_claims = entry->claims->len;
  for (guint i = 0; i < n_claims; i++)
    if (claims[i].event == STK_WAIT_SLEEP_SHARED)
      pay_from (self, entry, &claims[i], STK_WAIT_SLEEP_EXCLUSIVE, claims[i].wait_ns);

  for (guint i = 0; i < n_claims; i++)
    {
      if (claims[i].event != STK_WAIT_SLEEP_SHARED || is_last || n_claims - i > MAX_UNPAID_CLAIMS)
        pay_sole_holder (self, entry, &claims[i]);
      if (claims[i].wait_ns > 0 && n_claims - i <= MAX_UNPAID_CLAIMS)
        claims[n_unpaid++] = claims[i];
    }

  g_array_set_size (entry->claims, n_unpaid);
  give_back_if_empty (&entry->claims, &self->spare_claims);
}

void
stk_lock_totals_add_claim (StkLockTotals *self,
                           StkLockEntry *entry,
                           const StkBlame *claim,
                           guint64 ticket)
{
  GArray *delays = entry->early_delays;
  gboolean is_first = entry->latest_ticket == 0;

  queue_claim (self, entry, claim);
  if (ticket > entry->latest_ticket)
    {
      entry->latest_ticket = ticket;
      entry->latest_claim = *claim;
    }

  for (guint i = delays != NULL ? delays->len : 0; i-- > 0;)
    if (g_array_index (delays, Delay, i).ticket == ticket)
      {
        queue_delay (self, entry, claim, &g_array_index (delays, Delay, i));
        g_array_remove_index (delays, i);
      }
  give_back_if_empty (&entry->early_delays, &self->spare_delays);

  /* There may never be another to merge it with. Readers' claims have to be paid first. */
  if (is_first && entry->lock.type != STK_LOCK_RWLOCK)
    pay_claims (self, entry, FALSE);
}

/* The thread that a holder wakes often takes its CPU, and speaks first. */
void
stk_lock_totals_add_delay (
    StkLockTotals *self, StkLockEntry *entry, guint64 ticket, gint64 end_ns, gint64 delay_ns)
{
  Delay delay = { ticket, end_ns, delay_ns };
  GArray *delays = entry->early_delays;

  if (ticket <= entry->latest_ticket)
    {
      if (entry->latest_ticket != 0)
        queue_delay (self, entry, &entry->latest_claim, &delay);
      return;
    }

  if (delays == NULL)
    delays = entry->early_delays = take_array (&self->spare_delays, sizeof (Delay));
  if (delays->len == MAX_EARLY_DELAYS)
    g_array_remove_index (delays, 0);
  g_array_append_val (delays, delay);
}

void
stk_lock_totals_flush (StkLockTotals *self)
{
  for (guint i = 0; i < self->merged_waits->len; i++)
    stk_builder_add_wait (self->builder, &g_array_index (self->merged_waits, StkWait, i));
  if (self->merged_waits->len > 0)
    stk_hash_index_remove_all (&self->merged_index);
  g_array_set_size (self->merged_waits, 0);
  self->n_own_rows = 0;

  for (guint i = 0; i < self->with_news->len; i++)
    {
      StkLockEntry *entry = self->with_news->pdata[i];

      pay_claims (self, entry, FALSE);
      entry->has_news = FALSE;
    }
  g_ptr_array_set_size (self->with_news, 0);
}

void
stk_lock_totals_close (StkLockTotals *self)
{
  stk_lock_totals_flush (self);
  for (guint i = 0; i < self->entries->len; i++)
    {
      StkLockEntry *entry = self->entries->pdata[i];
      StkBlame unknown = { .time_ns = entry->first_ns,
                           .span_ns = entry->last_ns - entry->first_ns,
                           .thread = entry->sole_holder };

      hold_places (self, entry, 0);
      pay_claims (self, entry, TRUE);
      for (guint event = 0; event < STK_N_WAIT_EVENTS; event++)
        pay_from (self, entry, &unknown, event, G_MAXINT64);
    }

  stk_hash_index_clear (&self->merged_index);
  g_clear_pointer (&self->spare_claims, g_array_unref);
  g_clear_pointer (&self->spare_delays, g_array_unref);
  g_array_unref (self->merged_waits);
  g_ptr_array_unref (self->with_news);
  stk_id_map_clear (&self->pairs);
  g_hash_table_unref (self->by_address);
  g_ptr_array_unref (self->entries);
  g_free (self);
}
