#pragma once

#include "userspace/target/inspector_signal.h"
