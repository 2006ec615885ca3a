#include "record/agent/feature.h"

const StkFeatureClass stk_sampler_feature = { 0 };
