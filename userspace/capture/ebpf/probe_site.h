#pragma once

#include "symbols/arch/decoder.h"
