#pragma once

#include "userspace/capture/stacks/look.h"
