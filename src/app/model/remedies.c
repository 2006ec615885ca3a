#include "config.h"

#include "app/model/remedies.h"

#include <glib/gi18n.h>

#define FREQUENCY_STEP 4
#define MIN_FREQUENCY_HZ 10
#define MAX_FREQUENCY_HZ 10000

const StkRemedy stk_remedies[STK_N_REMEDIES] = {
  [STK_REMEDY_SYMBOLS] = { "symbols", "--symbols", N_ ("Choose a Folder of Symbols…") },
  [STK_REMEDY_SYSROOT] = { "sysroot", "--sysroot", N_ ("Choose That Machine’s Files…") },
  [STK_REMEDY_DEBUGINFOD] = { "debuginfod", "--debuginfod", N_ ("Download Symbols") },
  [STK_REMEDY_EXACT_HEAP] = { "exact-heap", "--heap-interval", N_ ("Record Every Allocation") },
  [STK_REMEDY_MORE_SAMPLES] = { "more-samples", "--frequency", N_ ("Record More Samples") },
  [STK_REMEDY_FEWER_SAMPLES] = { "fewer-samples", "--frequency", N_ ("Record Fewer Samples") },
  [STK_REMEDY_WAIT_FOR_ALL] = { "wait-for-all", "--wait-for-all", N_ ("Record to the End") },
};

gboolean
stk_remedy_suits (StkRemedyId remedy, const StkQualityNote *note)
{
  const char *servers = g_getenv ("DEBUGINFOD_URLS");

  g_return_val_if_fail (remedy < STK_N_REMEDIES, FALSE);

  if (strstr (note->remedy, stk_remedies[remedy].option) == NULL)
    return FALSE;
  if (remedy == STK_REMEDY_MORE_SAMPLES || remedy == STK_REMEDY_FEWER_SAMPLES)
    return (remedy == STK_REMEDY_MORE_SAMPLES) == g_str_equal (note->kind, "few-samples");
  return remedy != STK_REMEDY_DEBUGINFOD || (servers != NULL && *servers != '\0');
}

void
stk_remedy_tune (StkRemedyId remedy, const StkProfile *profile, StkRecordTuning *tuning)
{
  const char *recorded = stk_profile_get_property (profile, STK_PROPERTY_FREQUENCY);
  gint64 frequency_hz =
      recorded != NULL ? g_ascii_strtoll (recorded, NULL, 10) : STK_DEFAULT_FREQUENCY_HZ;

  frequency_hz = CLAMP (frequency_hz, MIN_FREQUENCY_HZ, MAX_FREQUENCY_HZ);
  tuning->exact_heap |= remedy == STK_REMEDY_EXACT_HEAP;
  tuning->waits_for_all |= remedy == STK_REMEDY_WAIT_FOR_ALL;
  if (remedy == STK_REMEDY_MORE_SAMPLES)
    tuning->frequency_hz = (int) MIN (frequency_hz * FREQUENCY_STEP, MAX_FREQUENCY_HZ);
  else if (remedy == STK_REMEDY_FEWER_SAMPLES)
    tuning->frequency_hz = (int) MAX (frequency_hz / FREQUENCY_STEP, MIN_FREQUENCY_HZ);
}
