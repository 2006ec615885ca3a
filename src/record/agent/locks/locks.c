#include "record/agent/feature.h"

const StkFeatureClass stk_locks_feature = { 0 };
