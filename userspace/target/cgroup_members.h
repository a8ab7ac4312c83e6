#pragma once

#include "userspace/target/cgroup.h"
