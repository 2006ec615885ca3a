#include "config.h"

#include "app/model/colors.h"

/* For the light style and for the dark. */
typedef guint32 ColorPair[2];

static const ColorPair state_colors[STK_N_STATES] = {
  [STK_STATE_RUNNING] = { 0x3584e4, 0x4a94ec },   [STK_STATE_UNKNOWN] = { 0x99c1f1, 0x3d6394 },
  [STK_STATE_PREEMPTED] = { 0xf6d32d, 0xb99a1c }, [STK_STATE_LOCK] = { 0xed333b, 0xe85450 },
  [STK_STATE_CONDITION] = { 0xe4dcec, 0x433b4d }, [STK_STATE_SLEEP] = { 0xd3d2cf, 0x4d4d4d },
  [STK_STATE_POLL] = { 0xcde6e0, 0x314a46 },      [STK_STATE_DISK] = { 0xff9a3c, 0xd97a1e },
  [STK_STATE_PIPE] = { 0x8fdcaa, 0x2f7d52 },      [STK_STATE_CHILD] = { 0xe3d3c0, 0x554738 },
  [STK_STATE_STOPPED] = { 0x77767b, 0x9a9996 },   [STK_STATE_OTHER_WAIT] = { 0xe6e5e3, 0x3d3d3d },
  [STK_STATE_JOIN] = { 0xdcd6c4, 0x4a4636 },
};

static const ColorPair series_colors[STK_N_SERIES_COLORS] = {
  { 0x9141ac, 0xc061cb }, { 0x2ec27e, 0x33b679 }, { 0xff9a3c, 0xe08a35 },
  { 0x62a0ea, 0x5b96dc }, { 0xed5b8b, 0xd9628a }, { 0xe5c10a, 0xcdb23a },
};

static StkColor
unpack (const ColorPair pair, gboolean dark)
{
  guint32 color = pair[dark != FALSE];

  return (StkColor){ (float) (color >> 16) / 255, (float) (color >> 8 & 0xff) / 255,
                     (float) (color & 0xff) / 255 };
}

StkColor
stk_state_get_color (StkThreadState state, gboolean dark)
{
  return unpack (state_colors[state], dark);
}

StkColor
stk_highlight_get_color (gboolean dark)
{
  return unpack ((ColorPair){ 0xa21caf, 0xf0a0ff }, dark);
}

StkColor
stk_series_get_color (guint index, gboolean dark)
{
  return unpack (series_colors[index % STK_N_SERIES_COLORS], dark);
}
