/* Takes apart the two kinds of line that "perf script" prints. */
#pragma once

#include "formats/io/str.h"

/* "COMMAND [PID/]TID [[CPU]] [SECONDS:] [PERIOD] [EVENT:] REST", with a time or an event. */
typedef struct
{
  StkStr command;
  gint64 pid; /* -1 where it is missing, as are the next three */
  gint64 tid;
  gint64 time_ns;
  gint64 period;
  StkStr event;
  StkStr rest;
} StkPerfHeading;

/* "ADDRESS [SYMBOL[+0xOFFSET]] [(OBJECT)]" */
typedef struct
{
  guint64 address;
  StkStr symbol;
  StkStr object;
  gboolean has_object;
} StkPerfFrame;

gboolean stk_perf_heading_parse (StkStr line, StkPerfHeading *heading);
gboolean stk_perf_frame_parse (StkStr line, StkPerfFrame *frame);
