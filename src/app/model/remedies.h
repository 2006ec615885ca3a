/* A note's remedy names options of the command line, which the window has no way to type.
 *
 * So each such option has a button, which loads the file anew or records again with it.
 */
#pragma once

#include "analysis/findings/quality.h"
#include "app/model/recording.h"

typedef enum
{
  STK_REMEDY_SYMBOLS,
  STK_REMEDY_SYSROOT,
  STK_REMEDY_DEBUGINFOD,
  /* Those from here on record again. */
  STK_REMEDY_EXACT_HEAP,
  STK_REMEDY_MORE_SAMPLES,
  STK_REMEDY_FEWER_SAMPLES,
  STK_REMEDY_WAIT_FOR_ALL,
  STK_N_REMEDIES
} StkRemedyId;

typedef struct
{
  const char *name;   /* in the action */
  const char *option; /* by which a note names it */
  const char *title;  /* to be translated */
} StkRemedy;

extern const StkRemedy stk_remedies[STK_N_REMEDIES];

gboolean stk_remedy_suits (StkRemedyId remedy, const StkQualityNote *note);

/* Changes @tuning, which is that with which @profile was recorded as far as is known. */
void stk_remedy_tune (StkRemedyId remedy, const StkProfile *profile, StkRecordTuning *tuning);
