/* report, diff, export and merge must read a file, and a selection of it, in the same way. These
 * are their common options, and the loading that follows from them.
 */
#pragma once

#include "analysis/findings/notices.h"

typedef struct
{
  char **symbol_folders;
  char *sysroot;
  gboolean debuginfod;
  char *detail;
  char **pids;
  char **threads;
  StkSelection *selection; /* all but its threads, which depend on the profile */
} StkInputOptions;

/* Adds --symbols, --sysroot, --debuginfod and --detail. */
void stk_input_options_add_loading (StkInputOptions *self, GOptionContext *context);
/* Adds --metric and the options of a selection. */
void stk_input_options_add_selection (StkInputOptions *self, GOptionContext *context);
void stk_input_options_clear (StkInputOptions *self);

/* Shows progress on a terminal. */
StkProfile *stk_input_options_load (const StkInputOptions *self, const char *path, GError **error);
StkSelection *
stk_input_options_select (const StkInputOptions *self, const StkProfile *profile, GError **error);

/* Says on standard error if @profile lacks part of its file, and gives its notices that affect
 * @topics. It is for output that has no room for them.
 */
void stk_warn_if_incomplete (const StkProfile *profile, const char *path, StkTopics topics);
/* The topic of the selection's metric. */
StkTopics stk_selection_get_topics (const StkSelection *selection, const StkProfile *profile);

/* Reads a number that has a point as its decimal mark, and perhaps @suffix after it. */
gboolean stk_parse_number (const char *text, const char *suffix, double *value);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkInputOptions, stk_input_options_clear)
