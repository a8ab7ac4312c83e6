#pragma once

#include "userspace/target/thread.h"
