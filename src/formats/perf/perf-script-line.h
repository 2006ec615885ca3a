/* "perf script -F" prints any choice of fields, with nothing to say which. Commands hold spaces and
 * digits, and a symbol may look like an address. What tells fields apart is their order, their
 * punctuation and, for bare numbers, the width to which perf pads them. So these take whole lines,
 * with their leading blanks.
 */
#pragma once

#include "formats/io/str.h"

/* "[COMMAND] [[PID/]TID] [[CPU]] [SECONDS:] [PERIOD] [EVENT:] REST" */
typedef struct
{
  StkStr command;
  gint64 pid; /* -1 where it is missing, as are the next three */
  gint64 tid;
  gint64 time_ns;
  gint64 period;
  StkStr event;
  StkStr rest; /* with its leading blanks */
} StkPerfHeading;

/* "ADDRESS [SYMBOL[+0xOFFSET]] [(OBJECT)]" */
typedef struct
{
  guint64 address;
  StkStr symbol;
  StkStr object;
  gboolean has_object;
} StkPerfFrame;

/* For a heading that has a time or an event. */
gboolean stk_perf_heading_parse (StkStr line, StkPerfHeading *heading);
/* For one that has neither, which any text could be. */
void stk_perf_heading_parse_bare (StkStr line, StkPerfHeading *heading);

gboolean stk_perf_frame_parse (StkStr line, StkPerfFrame *frame);
/* Finds the frame among the other fields of a sample that has no call chain, by its padding. */
gboolean stk_perf_frame_find (StkStr text, StkPerfFrame *frame);
/* Only for a tab and a padded address, as in a call chain. */
gboolean stk_perf_chain_frame_parse (StkStr line, StkPerfFrame *frame);
