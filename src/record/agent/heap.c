#include "record/agent/feature.h"

const StkFeatureClass stk_heap_feature = { 0 };
