/* What the files behind timeline.h share. */
#pragma once

#include "analysis/timeline/timeline.h"
#include "analysis/timeline/tracks.h"

/* The samples of each thread. */
const StkTracks *stk_timeline_get_samples (const StkProfile *profile);
/* When a sample ends on the timeline, where each has a length even if its file gives none. */
gint64 stk_timeline_get_sample_end (const StkProfile *profile, const StkSample *sample);

/* The marks, as one track. */
const StkTracks *stk_timeline_get_marks (const StkProfile *profile);
/* The readings of each counter. */
const StkTracks *stk_timeline_get_readings (const StkProfile *profile);

void stk_timeline_prepare_series (const StkProfile *profile);
