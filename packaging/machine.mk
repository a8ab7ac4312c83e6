# The machine to build for. ARCH is amd64 or arm64, and by default this one.

ARCHS := amd64 arm64
# For each: its name in uname and in a compiler's, its folder in bpf/arch/ and symbols/arch/.
CPU_amd64 := x86_64
CPU_arm64 := aarch64
FOLDER_amd64 := x86_64
FOLDER_arm64 := arm64
# With these, both machines compute the same report from a recording.
C_FLAGS_arm64 := -fsigned-char -ffp-contract=off
BPF_FLAGS_arm64 := -D__TARGET_ARCH_arm64

arch_named = $(or $(strip $(foreach arch,$(ARCHS),$(if $(filter $(arch) $(CPU_$(arch)),$(1)),$(arch)))), \
	$(error loopscope does not build for $(1); ARCH is one of: $(ARCHS)))

NATIVE_ARCH := $(call arch_named,$(shell uname -m))
ASKED_ARCH := $(ARCH)
override ARCH := $(call arch_named,$(or $(ARCH),$(NATIVE_ARCH)))
CPU := $(CPU_$(ARCH))
OTHER_MACHINES_SOURCES := $(foreach arch,$(filter-out $(ARCH),$(ARCHS)),symbols/arch/$(FOLDER_$(arch))/%)

# Packages go to TOP_BUILD. Another machine's objects have a folder in it.
TOP_BUILD := $(BUILD)
# Follows $(MAKE), to make targets for the machine $(1).
for_arch = ARCH=$(1) BUILD=$(TOP_BUILD)

ifeq ($(ARCH),$(NATIVE_ARCH))
SYSROOT :=
else
override BUILD := $(TOP_BUILD)/$(ARCH)
CROSS_COMPILE ?= $(CPU)-linux-gnu-
ifeq ($(shell command -v $(CROSS_COMPILE)gcc),)
$(error $(CROSS_COMPILE)gcc is missing; scripts/setup package installs it)
endif
SYSROOT := $(or $(shell scripts/fetch sysroot $(ARCH)),$(error cannot get the libraries for $(ARCH)))
# The compiler would prefer its own C library, where installed, which gets no security updates.
CC := $(CROSS_COMPILE)gcc --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/$(CPU)-linux-gnu/ \
	-isystem $(SYSROOT)/usr/include/$(CPU)-linux-gnu -isystem $(SYSROOT)/usr/include
AR := $(CROSS_COMPILE)ar
endif
