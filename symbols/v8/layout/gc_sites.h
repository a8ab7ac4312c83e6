#pragma once

#include "symbols/v8/v8.h"
