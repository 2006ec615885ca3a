#include "app/compat.h"
