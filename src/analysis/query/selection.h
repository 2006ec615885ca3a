/* Every view must show the same part of a profile, whichever of them narrowed it. This is what the
 * user is looking at: one value that the command line and the window share.
 *
 * It names metrics and functions by text and threads by id, so it stays valid from one snapshot of
 * a growing profile to the next.
 */
#pragma once

#include "profile/profile.h"

#define STK_TIME_MIN G_MININT64
#define STK_TIME_MAX G_MAXINT64

typedef enum
{
  STK_TRANSFORM_FOCUS, /* keeps the stacks with a match, from their outermost match inwards */
  STK_TRANSFORM_DROP,  /* leaves out the stacks with a match */
  STK_TRANSFORM_HIDE,  /* takes matches out of the stacks, which charges their callers */
  STK_TRANSFORM_FOLD_RECURSION, /* a call to a match that is on the stack continues that call */
  STK_TRANSFORM_OWN_CODE,       /* hides all that is not the user's */
  STK_TRANSFORM_COLLAPSE,       /* of a library's consecutive frames, keeps the outermost */
} StkTransformKind;

/* With no pattern, function or library it matches every function. */
typedef struct
{
  StkTransformKind kind;
  char *pattern;  /* a regular expression, found anywhere in a function's name */
  char *function; /* or a whole name */
  char *module;   /* and its module's name; NULL for any */
  char *library;  /* or what stk_function_dup_library() gives; the ".so.1" may be left out */
} StkTransform;

/* Read the fields freely. Change the metric, threads and transforms through the functions. */
typedef struct
{
  char *metric;       /* NULL for the profile's default */
  gint64 from_ns;     /* the range is [from_ns, to_ns) */
  gint64 to_ns;       /* STK_TIME_MIN to STK_TIME_MAX at first */
  GArray *threads;    /* StkThreadId, ascending; NULL for all */
  GArray *transforms; /* StkTransform, applied in order */
  gboolean invert;    /* trees start at the innermost function */
  guint32 states;     /* 1 << StkThreadState for each state whose samples count; 0 for all */
  StkLockId lock;     /* the one lock whose waits and blame count; 0 for all */
} StkSelection;

/* All of a profile. @metric may be NULL. */
StkSelection *stk_selection_new (const char *metric);
StkSelection *stk_selection_copy (const StkSelection *self);
/* A copy with another metric. */
StkSelection *stk_selection_copy_for_metric (const StkSelection *self, const char *metric);
void stk_selection_free (StkSelection *self);

gboolean stk_selection_equal (const StkSelection *a, const StkSelection *b);
/* Whether the ranges, threads, states and locks are equal. */
gboolean stk_selection_equal_scope (const StkSelection *a, const StkSelection *b);
gboolean stk_selection_equal_transforms (const StkSelection *a, const StkSelection *b);

void stk_selection_set_metric (StkSelection *self, const char *metric);

gboolean stk_selection_has_range (const StkSelection *self);
/* The part of the range that lies between 0 and the profile's end. */
void stk_selection_get_range (const StkSelection *self,
                              const StkProfile *profile,
                              gint64 *from_ns,
                              gint64 *to_ns);

/* NULL @threads selects all. */
void stk_selection_set_threads (StkSelection *self, const StkThreadId *threads, guint n_threads);
gboolean stk_selection_has_thread (const StkSelection *self, StkThreadId thread);
/* Selects the threads that are in one of @pids and have one of @threads as their name or tid.
 * Either list may be NULL. An entry that matches nothing is an error that lists what there is.
 */
gboolean stk_selection_match_threads (StkSelection *self,
                                      const StkProfile *profile,
                                      const char *const *pids,
                                      const char *const *threads,
                                      GError **error);

/* Fails with STK_ERROR_USAGE if @pattern is malformed. A NULL @pattern matches every function. */
gboolean stk_selection_add_pattern (StkSelection *self,
                                    StkTransformKind kind,
                                    const char *pattern,
                                    GError **error);
/* With STK_TRANSFORM_COLLAPSE it is the function's library that matches. */
void stk_selection_add_function (StkSelection *self,
                                 StkTransformKind kind,
                                 const StkProfile *profile,
                                 StkFunctionId function);
void stk_selection_collapse (StkSelection *self, const char *library);
/* Adds STK_TRANSFORM_OWN_CODE unless it is there, or removes it. It stays last whatever is added
 * later, so that other transforms can still match a library's functions.
 */
void stk_selection_set_own_code (StkSelection *self, gboolean only_own_code);
gboolean stk_selection_get_own_code (const StkSelection *self);
/* All of a profile with only the transforms that charge functions to their callers, which apply to
 * any stack that is shown, such as that of a free. Returns NULL if there are none or @self is NULL.
 */
StkSelection *stk_selection_dup_folds (const StkSelection *self);
/* The same with the drops, for where a second stack that they leave out is to be unknown. */
StkSelection *stk_selection_dup_folds_and_drops (const StkSelection *self);
void stk_selection_remove_transform (StkSelection *self, guint index);
/* Keeps the first @n_transforms. */
void stk_selection_truncate_transforms (StkSelection *self, guint n_transforms);

/* Such as "focus: parse". */
char *stk_transform_describe (const StkTransform *self);
/* For a selection that has them: "1.20 s – 3.45 s", and "worker (12)" or "3 threads". */
char *stk_selection_describe_range (const StkSelection *self, const StkProfile *profile);
char *stk_selection_describe_threads (const StkSelection *self, const StkProfile *profile);
/* One byte for each of the profile's functions, which is 1 for a match. */
guint8 *stk_transform_match (const StkTransform *self, const StkProfile *profile);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSelection, stk_selection_free)
