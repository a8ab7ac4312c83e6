#pragma once

#include "userspace/target/node_loop.h"
