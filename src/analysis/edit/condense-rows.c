#include "analysis/edit/condense-rows.h"

#include "analysis/edit/copier.h"
#include "base/arithmetic.h"
#include "base/id-map.h"

#define MAX_WORDS (sizeof (StkAnyRow) / sizeof (guint64))
#define MAX_FIELDS (2 * MAX_WORDS)
#define ROLES_OF_SUMS (STK_ROLE_SHARED | STK_ROLE_SUMMED)
#define ROLES_OF_VALUES (ROLES_OF_SUMS | STK_ROLE_HIGHEST | STK_ROLE_MEAN | STK_ROLE_DETAIL)

/* A table's schema, in the form that handles a row quickly. */
typedef struct
{
  const StkTableSchema *schema;
  const StkField *span;
  const StkField *count;
  const StkField *size;
  const StkField *flags;
  guint n_sums;
  StkField sums[MAX_FIELDS];
  guint n_others;
  StkField others[MAX_FIELDS]; /* values that are no sums */
  guint n_key_words;
  struct
  {
    gsize offset;
    guint64 mask;
  } key[MAX_WORDS];
} Plan;

/* What rows must have in common, besides their key. */
typedef struct
{
  guint64 cell;
  guint32 size_class;
  guint32 label;
} Group;

gboolean
stk_table_has_sums (StkTableId table)
{
  return stk_table_find_field (table, STK_ROLE_SHARED) != NULL
         || stk_table_find_field (table, STK_ROLE_SUMMED) != NULL;
}

static void
make_plan (Plan *self, StkTableId table)
{
  const StkTableSchema *schema = &stk_table_schemas[table];
  guint64 mask[MAX_WORDS] = { 0 };

  *self = (Plan){ schema, stk_table_find_field (table, STK_ROLE_SPAN),
                  stk_table_find_field (table, STK_ROLE_COUNT),
                  stk_table_find_field (table, STK_ROLE_SIZE),
                  stk_table_find_field (table, STK_ROLE_MERGE_FLAG) };
  for (const StkField *field = schema->fields + 1; field < schema->fields + schema->n_fields;
       field++)
    if (field->roles & ROLES_OF_SUMS)
      self->sums[self->n_sums++] = *field;
    else if (field->roles & ROLES_OF_VALUES)
      self->others[self->n_others++] = *field;
    else if (field != self->span)
      stk_field_set (field, mask, field == self->flags ? ~(guint64) field->other : G_MAXUINT64);

  for (guint i = 0; i < MAX_WORDS; i++)
    if (mask[i] != 0)
      {
        self->key[self->n_key_words].offset = i * sizeof (guint64);
        self->key[self->n_key_words++].mask = mask[i];
      }
}

static inline guint64
get_key_word (const Plan *self, const guint8 *row, guint index)
{
  guint64 word;

  memcpy (&word, row + self->key[index].offset, sizeof word);
  return word & self->key[index].mask;
}

static inline gint64
get_time (const guint8 *row)
{
  return *(const gint64 *) row;
}

static inline gint64
get_span (const Plan *self, const guint8 *row)
{
  return self->span != NULL ? G_STRUCT_MEMBER (gint64, row, self->span->offset) : 0;
}

/* Returns FALSE for a row that must stay as it is. */
static inline gboolean
find_group (const Plan *self, const StkGrid *grid, const guint8 *row, Group *group)
{
  gint64 time_ns = get_time (row);
  gint64 span_ns = get_span (self, row);
  guint shift = grid->shift[stk_grid_get_zone (grid, time_ns)];

  if (shift == 0 || span_ns >> shift != 0
      || stk_grid_get_side (grid, time_ns)
             != stk_grid_get_side (grid, time_ns + MAX (span_ns - 1, 0)))
    return FALSE;

  group->cell = stk_grid_get_cell (grid, time_ns + span_ns / 2);
  if (self->size != NULL)
    group->size_class =
        g_bit_storage (stk_field_get (self->size, row) / MAX (stk_field_get (self->count, row), 1));
  return TRUE;
}

static inline gboolean
can_merge (const Plan *self, const guint8 *sum, const guint8 *row)
{
  guint64 differences = 0;

  for (guint i = 0; i < self->n_key_words; i++)
    differences |= get_key_word (self, sum, i) ^ get_key_word (self, row, i);
  if (self->count != NULL && self->count->size == sizeof (guint32))
    differences |= (stk_field_get (self->count, sum) + stk_field_get (self->count, row)) >> 32;
  return differences == 0;
}

/* Of rows that cannot be added up, the longest or the highest is the one that people look for. */
static guint64
rate (const Plan *self, const guint8 *row)
{
  guint64 rating = get_span (self, row);

  for (const StkField *field = self->others; field < self->others + self->n_others; field++)
    if (field->kind == STK_FIELD_NUMBER)
      rating += stk_field_get (field, row);
  return rating;
}

static void
merge_others (const Plan *self, guint8 *sum, const guint8 *row)
{
  for (const StkField *field = self->others; field < self->others + self->n_others; field++)
    {
      guint64 old = stk_field_get (field, sum);
      guint64 value = stk_field_get (field, row);

      if (field->roles & STK_ROLE_HIGHEST)
        stk_field_set (field, sum, MAX (old, value));
      else if (field->roles & STK_ROLE_MEAN)
        {
          double n_old = (double) stk_field_get (self->count, sum);
          double n_new = (double) stk_field_get (self->count, row);

          stk_field_set (
              field, sum,
              stk_round (((double) old * n_old + (double) value * n_new) / MAX (n_old + n_new, 1)));
        }
    }
}

static inline void
merge (const Plan *self, const StkGrid *grid, guint8 *sum, const guint8 *row)
{
  gint64 start_ns = MIN (get_time (sum), get_time (row));
  gint64 end_ns =
      MAX (get_time (sum) + get_span (self, sum), get_time (row) + get_span (self, row));

  if (self->n_others > 0)
    merge_others (self, sum, row);
  for (const StkField *field = self->sums; field < self->sums + self->n_sums; field++)
    {
      gint64 value =
          stk_add ((gint64) stk_field_get (field, sum), (gint64) stk_field_get (field, row));

      stk_field_set (field, sum, value);
      /* A sample stands for the time before it, and a span has room for the time in it. */
      if (field->kind == STK_FIELD_DURATION && value > end_ns - start_ns)
        start_ns = MAX (stk_subtract (end_ns, value), stk_grid_get_cell_start (grid, start_ns));
    }

  *(gint64 *) sum = start_ns;
  if (self->span != NULL)
    G_STRUCT_MEMBER (gint64, sum, self->span->offset) = end_ns - start_ns;
  if (self->flags != NULL)
    stk_field_set (self->flags, sum, stk_field_get (self->flags, sum) | self->flags->other);
}

/* Only rows with equal @labels are merged. That array may be NULL, and is condensed along. */
static void
condense (
    StkBuilder *builder, StkTableId table, const StkGrid *grid, guint32 first, guint32 *labels)
{
  const gsize row_size = stk_table_schemas[table].row_size;
  const guint32 n_rows = stk_builder_count_rows (builder, table) - first;
  g_autofree Group *groups = g_new (Group, n_rows);
  g_auto (StkHashIndex) index = { 0 };
  guint32 n_kept = 0;
  guint8 *rows;
  Plan plan;

  if (n_rows == 0)
    return;

  rows = stk_builder_edit_row (builder, table, first);
  make_plan (&plan, table);
  stk_hash_index_init (&index);
  for (guint32 i = 0; i < n_rows; i++)
    {
      const guint8 *row = rows + i * row_size;
      Group group = { .label = labels != NULL ? labels[i] : 0 };
      guint8 *sum = NULL;

      if (find_group (&plan, grid, row, &group))
        {
          guint64 hash =
              stk_hash_mix (group.cell, (guint64) (group.size_class ^ group.label) << 40);
          StkProbe probe;

          for (guint word = 0; word < plan.n_key_words; word++)
            hash = stk_hash_mix (hash, get_key_word (&plan, row, word));
          probe = stk_hash_index_probe (&index, (guint32) hash);
          for (guint32 id; sum == NULL && (id = stk_probe_next (&probe)) != 0;)
            if (memcmp (&groups[id - 1], &group, sizeof group) == 0
                && can_merge (&plan, rows + (id - 1) * row_size, row))
              sum = rows + (id - 1) * row_size;
          if (sum == NULL)
            {
              groups[n_kept] = group;
              stk_hash_index_insert (&index, &probe, n_kept + 1);
            }
        }

      if (sum == NULL)
        {
          if (labels != NULL)
            labels[n_kept] = group.label;
          memmove (rows + n_kept++ * row_size, row, row_size);
        }
      else if (plan.n_sums > 0)
        merge (&plan, grid, sum, row);
      else if (rate (&plan, row) > rate (&plan, sum))
        memcpy (sum, row, row_size);
    }
  stk_builder_truncate_events (builder, table, first + n_kept);
}

void
stk_condense_rows (StkBuilder *builder, StkTableId table, const StkGrid *grid, guint32 first)
{
  g_return_if_fail (table >= STK_TABLE_FIRST_EVENT && table < STK_N_TABLES);
  g_return_if_fail (first <= stk_builder_count_rows (builder, table));

  condense (builder, table, grid, first, NULL);
}

/* Gives each sample the number of its subject in @kinds, or 0. */
static guint32 *
label_samples (const StkProfile *profile, guint32 first, guint32 first_subject, StkIdMap *kinds)
{
  guint32 *labels = g_new0 (guint32, profile->n_samples - first);
  g_auto (StkIdMap) by_sample = { 0 };

  stk_id_map_init (&by_sample);
  for (guint32 i = first_subject; i < profile->n_subjects; i++)
    {
      const StkWaitSubject *row = &profile->subjects[i];

      *stk_id_map_slot (&by_sample, row->time_ns, stk_hash_mix (row->span_ns, row->thread)) =
          stk_id_map_intern (kinds, (guint64) row->on << 32 | row->peer, row->flags);
    }
  for (guint32 i = first; i < profile->n_samples && stk_id_map_get_size (&by_sample) > 0; i++)
    {
      const StkSample *row = &profile->samples[i];

      if (row->state > STK_STATE_PREEMPTED)
        labels[i - first] =
            stk_id_map_lookup (&by_sample, row->time_ns, stk_hash_mix (row->span_ns, row->thread));
    }
  return labels;
}

void
stk_condense_samples (StkBuilder *builder,
                      const StkGrid *grid,
                      guint32 first,
                      guint32 first_subject)
{
  const StkProfile *profile = stk_builder_peek (builder);
  g_auto (StkIdMap) kinds = { 0 };
  g_autofree guint32 *labels = NULL;

  g_return_if_fail (first <= profile->n_samples && first_subject <= profile->n_subjects);

  stk_id_map_init (&kinds);
  labels = label_samples (profile, first, first_subject, &kinds);
  condense (builder, STK_TABLE_SAMPLES, grid, first, labels);

  stk_builder_truncate_events (builder, STK_TABLE_SUBJECTS, first_subject);
  profile = stk_builder_peek (builder);
  for (guint32 i = first; i < profile->n_samples; i++)
    if (labels[i - first] != 0)
      {
        const StkSample *sample = &profile->samples[i];
        const StkIdEntry *kind = stk_id_map_get_entry (&kinds, labels[i - first]);

        stk_builder_add_subject (builder, &(StkWaitSubject){ .time_ns = sample->time_ns,
                                                             .span_ns = sample->span_ns,
                                                             .thread = sample->thread,
                                                             .on = kind->first >> 32,
                                                             .peer = (guint32) kind->first,
                                                             .flags = kind->second });
      }
}
