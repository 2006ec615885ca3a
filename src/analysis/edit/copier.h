/* Trimming, merging and exporting all make a new profile out of parts of an old one, in which every
 * id is another. The copier maps the ids. It copies a definition when something first refers to it,
 * so the builder gets no name that it has no use for.
 */
#pragma once

#include "analysis/query/selection.h"
#include "profile/builder.h"

typedef struct _StkCopier StkCopier;

/* Only the transforms of @selection matter; it may be NULL. */
StkCopier *
stk_copier_new (const StkProfile *profile, const StkSelection *selection, StkBuilder *builder);
void stk_copier_free (StkCopier *self);
/* From now on, processes are copied without their command lines. */
void stk_copier_omit_command_lines (StkCopier *self);

/* Returns the builder's id for a definition. */
guint32 stk_copier_map (StkCopier *self, StkTableId table, guint32 id);
/* Decides the builder's id for a row. */
void stk_copier_assign (StkCopier *self, StkTableId table, guint32 id, guint32 new_id);
/* Changes all ids in @row to the builder's. */
void stk_copier_map_row (StkCopier *self, StkTableId table, gpointer row);
/* Appends @row, which is mapped already, as the copy of an event. */
void stk_copier_add_event (StkCopier *self, StkTableId table, guint32 index, gconstpointer row);
/* Whether an event that other events refer to has been copied. */
gboolean stk_copier_has_event (const StkCopier *self, StkTableId table, guint32 index);
/* Maps @stack with the transforms applied. Returns FALSE if they leave it out. */
gboolean stk_copier_transform_stack (StkCopier *self, StkStackId *stack);

void stk_copier_add_notices (StkCopier *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCopier, stk_copier_free)

/* Room for a row of any table. */
#define STK_ANY_ROW_MEMBER(id, number, Row, member, ...) Row member;
typedef union
{
  gint64 time_ns; /* of an event */
  STK_ROW_TABLES (STK_ANY_ROW_MEMBER)
} StkAnyRow;

void stk_any_row_load (StkAnyRow *self, const StkProfile *profile, StkTableId table, guint32 index);

/* One byte for each process, which is 1 if it is unknown or has a thread in @selection. */
guint8 *stk_list_selected_processes (const StkProfile *profile, const StkSelection *selection);
