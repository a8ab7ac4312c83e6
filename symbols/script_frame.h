#pragma once

#include "symbols/js_site.h"
